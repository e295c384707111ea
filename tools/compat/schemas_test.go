package compat

import (
	"context"
	"os/exec"
	"testing"

	"github.com/penstock-io/penstock/tools/servers"
)

// The expected values are in the script, which has the types to state them in.
func TestSerializedRecordsBecomeTypedColumns(t *testing.T) {
	if *againstKafka {
		t.Skip("Kafka has no registry and no tables")
	}
	t.Parallel()
	installed, err := pythonWith("python/requirements.txt", "python/requirements-engines.txt", "python/requirements-schemas.txt")
	if err != nil {
		t.Fatal(err)
	}
	server, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), scenarioTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, installed.program, "python/typed_tables.py", server.Addr, server.HTTPAddr, server.AdminAddr)
	cmd.Env = append(cmd.Environ(), installed.env...)
	if _, err := output(cmd); err != nil {
		t.Errorf("%v\nthe broker's log ends:\n%s", err, server.LogTail())
	}
	if err := server.Stop(); err != nil {
		t.Error(err)
	}
}
