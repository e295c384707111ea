package console

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/penstock-io/penstock/tools/servers"
)

const (
	playwright  = "playwright-core@1.64.1"
	tourTimeout = 10 * time.Minute
)

var screenshots = flag.String("screenshots", "", "save pictures of the views in this `directory`")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tour runs one of tours.js on a broker's console. The script asks for each of cues by a line with its name, and waits for
// a line in return.
func tour(t *testing.T, name string, broker *servers.Process, cues map[string]func()) {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	servers.Need(t, err, "install Debian's package chromium")
	binDir, err := servers.NPM(t.Context(), playwright)
	servers.Need(t, err, "install Node.js and npm")
	ctx, cancel := context.WithTimeout(t.Context(), tourTimeout)
	defer cancel()

	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, "node", "tours.js", name)
	cmd.Env = append(cmd.Environ(), "NODE_PATH="+filepath.Dir(binDir), "CHROMIUM="+chromium,
		"CONSOLE=http://"+broker.AdminAddr, "PASSWORD="+password, "SCREENSHOTS="+*screenshots)
	cmd.Stderr = &log
	replies, err := cmd.StdinPipe()
	must(t, err)
	requests, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	for lines := bufio.NewScanner(requests); lines.Scan(); {
		cues[lines.Text()]()
		_, _ = fmt.Fprintln(replies) // Wait says why a script has gone
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s\nThe broker's log ends:\n%s", err, &log, broker.LogTail())
	}
}
