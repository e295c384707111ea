package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/term"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

const (
	scramIterations  = 4096 // what Kafka's own tool uses
	maxPasswordBytes = 1024

	passwordHelp = "The password is asked for on a terminal, and is otherwise the one line of standard input. It is hashed here, for\n" +
		"SCRAM-SHA-512 and SCRAM-SHA-256, and only the hashes are sent."
)

type listedUser struct {
	User       string   `json:"user"`
	Mechanisms []string `json:"mechanisms"`
}

func newUserCommand() *cobra.Command {
	remove := &cobra.Command{Use: "delete USER", Short: "Delete a user's password", Example: "  penstock user delete alice --yes", Args: namesBetween(1, 1)}
	yes := addYesFlag(remove)
	return newParent("user", "Manage users and their passwords",
		withKafkaFlags(&cobra.Command{
			Use: "create NAME", Short: "Create a user with a password", Long: passwordHelp, Args: namesBetween(1, 1),
			Example: "  penstock user create alice\n  penstock user create alice < password.txt",
		}, createUser),
		withKafkaFlags(&cobra.Command{
			Use: "set-password USER", Short: "Change a user's password", Long: passwordHelp, Args: namesBetween(1, 1),
			Example: "  penstock user set-password alice",
		}, changePassword),
		withKafkaFlags(&cobra.Command{
			Use: "list", Short: "List the users that have a stored password", Example: "  penstock user list", Args: exactArgs(0),
		}, listUsers),
		withKafkaFlags(remove, func(call kafkaCall, args []string) error { return deleteUser(call, args[0], *yes) }))
}

var errNoSuchUser = errors.New("there is no such user")

func credentialsOf(call kafkaCall, name string) ([]kadm.CredInfo, error) {
	users, err := call.admin.DescribeUserSCRAMs(call.ctx, name)
	if err = cmp.Or(err, refusal(users[name].Err, users[name].ErrMessage)); errors.Is(err, kerr.ResourceNotFound) {
		return nil, fmt.Errorf("%w as %s; see penstock user list", errNoSuchUser, name)
	}
	return users[name].CredInfos, err
}

func createUser(call kafkaCall, args []string) error {
	if _, err := credentialsOf(call, args[0]); err == nil {
		return advised{fmt.Errorf("user %s exists already", args[0]), "To change the password, use penstock user set-password"}
	} else if !errors.Is(err, errNoSuchUser) {
		return err
	}
	return storePassword(call, args[0], sentence("Created user %s. Give it rights with penstock acl grant.", args[0]))
}

func changePassword(call kafkaCall, args []string) error {
	if _, err := credentialsOf(call, args[0]); err != nil {
		return err
	}
	return storePassword(call, args[0], sentence("Changed the password of user %s.", args[0]))
}

func storePassword(call kafkaCall, name, success string) error {
	password, err := readPassword(call.cmd)
	if err != nil {
		return err
	}
	stored := listedUser{User: name}
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		if err := alterUser(call, name, nil, []kadm.UpsertSCRAM{{User: name, Mechanism: mechanism, Iterations: scramIterations, Password: password}}); err != nil {
			return fmt.Errorf("cannot set the %s password of user %s: %w", mechanism, name, err)
		}
		stored.Mechanisms = append(stored.Mechanisms, mechanism.String())
	}
	return answer(call.printer, stored, success)
}

// alterUser takes one change, since a request may name a user only once.
func alterUser(call kafkaCall, name string, remove []kadm.DeleteSCRAM, set []kadm.UpsertSCRAM) error {
	altered, err := call.admin.AlterUserSCRAMs(call.ctx, remove, set)
	return cmp.Or(err, refusal(altered[name].Err, altered[name].ErrMessage))
}

func listUsers(call kafkaCall, _ []string) error {
	users, err := call.admin.DescribeUserSCRAMs(call.ctx)
	if err != nil {
		return err
	}
	var listed []listedUser
	for _, u := range users.Sorted() {
		user := listedUser{User: u.User, Mechanisms: []string{}}
		for _, credential := range u.CredInfos {
			user.Mechanisms = append(user.Mechanisms, credential.Mechanism.String())
		}
		listed = append(listed, user)
	}
	return list(call.printer, listed, "No user has a stored password; superusers in the configuration are not listed. Make one with: penstock user create NAME",
		[]string{"USER", "MECHANISMS"}, func(u listedUser) []string { return []string{u.User, strings.Join(u.Mechanisms, ", ")} })
}

func deleteUser(call kafkaCall, name string, yes bool) error {
	credentials, err := credentialsOf(call, name)
	if err != nil {
		return err
	}
	if err := confirm(call.cmd, yes, "Delete user "+name+"?"); err != nil {
		return err
	}
	for _, credential := range credentials {
		if err := alterUser(call, name, []kadm.DeleteSCRAM{{User: name, Mechanism: credential.Mechanism}}, nil); err != nil {
			return fmt.Errorf("cannot delete user %s: %w", name, err)
		}
	}
	return answer(call.printer, map[string]string{"deleted": name},
		sentence("Deleted user %s. Its open connections and its ACLs remain; penstock acl revoke takes their rights away.", name))
}

func readPassword(cmd *cobra.Command) (password string, err error) {
	if show.IsTerminal(os.Stdin) {
		password, err = askPasswordTwice(cmd)
	} else {
		var input []byte
		input, err = io.ReadAll(io.LimitReader(os.Stdin, 2*maxPasswordBytes))
		password = strings.TrimRight(strings.TrimPrefix(string(input), "\ufeff"), "\r\n")
	}
	switch {
	case err != nil:
		return "", err
	case password == "":
		return "", errors.New("the password is empty; type it on a terminal, or give it on standard input")
	case len(password) > maxPasswordBytes || strings.ContainsAny(password, "\r\n\x00"):
		return "", fmt.Errorf("the password must be one line of UTF-8, of at most %d bytes", maxPasswordBytes)
	}
	return password, nil
}

// askPasswordTwice reads in raw mode, where Ctrl-C is an end of input. As a signal it would leave the echo off.
func askPasswordTwice(cmd *cobra.Command) (string, error) {
	state, err := term.MakeRaw(syscall.Stdin)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(syscall.Stdin, state) }() // the terminal may be gone
	prompt := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, cmd.ErrOrStderr()}, "")
	var typed [2]string
	for i, question := range []string{"New password: ", "The same again: "} {
		if typed[i], err = prompt.ReadPassword(question); err != nil {
			return "", errors.New("no password was given")
		}
	}
	if typed[0] != typed[1] {
		return "", errors.New("the two passwords differ")
	}
	return typed[0], nil
}
