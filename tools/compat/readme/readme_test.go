package readme

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/tools/servers"
)

// The clone has the last commit, so it is held to that commit's README.
func TestFromAClone(t *testing.T) {
	h := newHost(t)
	h.run("git", "clone", "--quiet", "file://"+built.origin)
	clone := filepath.Join(h.home, "penstock")
	text := readme(h.run("cat", filepath.Join(clone, "README.md")))
	dir := h.lendGo(clone)

	user := h.login(nobody, nobody)
	user.run("cd '" + dir + "'")
	user.run(text.install(t, "a clone"))
	user.follow(text.tour(t))
	user.expect("git status --short", "")
}

// withTarball returns the shell of a user who has installed the tarball.
func withTarball(h *host) *shell {
	h.download("*.tar.gz")
	user := h.login(nobody, nobody)
	user.run(readme(built.readme).install(h.t, "the tarball"))
	return user
}

func TestFromTheTarball(t *testing.T) {
	user := withTarball(newHost(t))
	user.follow(readme(built.readme).tour(t))

	user.run("penstock --version | grep '^penstock " + release + " ('")
	user.expect("penstock version", user.run("penstock --version"))
	user.run(`penstock version --json | grep '"version": *"` + release + `"'`)
	user.run("penstock config check penstock.yaml >/dev/null")
	user.run("test -s LICENSE -a -s docs/deployment.md -a -s docs/console.png && bash -n completions/penstock.bash")
	user.run("grep '^======== github.com/spf13/cobra@.*/LICENSE' THIRD-PARTY-NOTICES")
	user.run("(cd " + built.distDir + " && sha256sum --check --strict SHA256SUMS)")

	binary, err := elf.Open(user.run("command -v penstock"))
	check(t, err)
	defer binary.Close()
	for _, section := range []string{".interp", ".dynamic", ".symtab"} {
		if binary.Section(section) != nil {
			t.Errorf("the binary has %s, so it is not static and stripped", section)
		}
	}
}

func TestWithFewFilesAndNoPinning(t *testing.T) {
	h := newHost(t)
	h.refusePinning()
	user := withTarball(h)
	user.run("ulimit -n 1024")
	// Without a list of CPUs, a small machine's shards may not try to pin.
	user.run(`export PENSTOCK_SHARDS_CPUS=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)`)
	user.follow(readme(built.readme).tour(t))
	user.run("grep 'shards run unpinned' penstock.log")
}

func TestInAReadOnlyDirectory(t *testing.T) {
	user := withTarball(newHost(t))
	user.run("mkdir -m 555 closed && cd closed")
	printed, status := user.try("timeout 300 penstock serve")
	if status != 1 || !strings.Contains(printed, "penstock-data") || !strings.Contains(printed, "permission denied") {
		t.Errorf("exit status %d, want 1 and an error that names the directory and the cause", status)
	}
}

func TestFromTheDebianPackage(t *testing.T) {
	_, err := exec.LookPath("dpkg")
	servers.Need(t, err, "install dpkg")
	h := newHost(t)
	h.download("*.deb")
	if h.isolated {
		testInstalled(t, h)
	} else {
		testUnpacked(t, h)
	}
}

func testInstalled(t *testing.T, h *host) {
	for _, dir := range []string{"/etc", "/usr", "/var"} {
		h.overlay(dir)
	}
	// Whatever Penstock the machine has, the overlay starts without one.
	h.run("sh", "-c", "dpkg --purge penstock && rm -rf /var/lib/penstock")
	install := strings.TrimPrefix(readme(built.readme).install(t, "the Debian package"), "sudo ")
	h.run("sh", "-c", install)
	user := h.login(nobody, nobody)
	user.expect("dpkg-query --show --showformat '${Version}' penstock", "1.2.3~rc1")
	user.expect("stat -c '%a %U:%G' /etc/penstock/penstock.yaml /var/lib/penstock", "640 root:penstock\n700 penstock:penstock")
	user.follow(readme(built.readme).tour(t))

	id := func(flag string) uint32 {
		number, err := strconv.ParseUint(h.run("id", flag, "penstock"), 10, 32)
		check(t, err)
		return uint32(number)
	}
	service := h.login(id("-u"), id("-g"))
	service.run("cd /var/lib/penstock")
	service.follow([]step{{command: execStart(t, "/") + " &"}, {command: "penstock topic create kept"}})

	h.run("sh", "-c", "echo '# edited' >>/etc/penstock/penstock.yaml && "+install)
	service.expect("tail -n 1 /etc/penstock/penstock.yaml", "# edited")

	h.run("dpkg", "--purge", "penstock")
	user.run("test ! -e /usr/bin/penstock -a ! -e /etc/penstock/penstock.yaml")
	h.run("sh", "-c", install)
	service.follow([]step{{command: execStart(t, "/") + " &"}, {command: "penstock topic describe kept"}})
}

func testUnpacked(t *testing.T, h *host) {
	user := h.login(nobody, nobody)
	user.run(`dpkg-deb --extract *.deb root && export PATH="$HOME/root/usr/bin:$PATH"`)
	user.follow(readme(built.readme).tour(t))

	command := strings.ReplaceAll(" "+execStart(t, filepath.Join(h.home, "root")), " /", " root/")
	user.follow([]step{{command: command + " --data-dir state &"}, {command: "penstock topic create kept"}})
}

// execStart is the command of the unit that is installed below root.
func execStart(t *testing.T, root string) string {
	t.Helper()
	unit, err := os.ReadFile(filepath.Join(root, "usr/lib/systemd/system/penstock.service"))
	check(t, err)
	return string(regexp.MustCompile(`(?m)^ExecStart=(.*)$`).FindSubmatch(unit)[1])
}
