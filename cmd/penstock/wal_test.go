package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/penstock-io/penstock/core/batch"
)

func TestDumpShowsUsersBytesAsText(t *testing.T) {
	const hostile = "\x1b]0;title\a\u009b2J\u202e\n"
	path := filepath.Join(t.TempDir(), strings.Repeat("07", 16)+"-0-1-00000000000000000000.log")
	data := batch.Append(nil, batch.NoProducer, batch.Gzip, []batch.Record{
		{Key: []byte("skipped")},
		{Key: []byte{0xff, 0x9b}, Value: []byte(hostile), Headers: []batch.Header{{Key: []byte(hostile)}}},
	})
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	dump := func(flags ...string) string {
		output, err := command(t, "", append([]string{"wal", "dump", path, "--records", "--from=1"}, flags...)...).CombinedOutput()
		obeyed := func(r rune) bool { return r == unicode.ReplacementChar || r != '\n' && !unicode.IsPrint(r) }
		if err != nil || strings.ContainsFunc(string(output), obeyed) || strings.Contains(string(output), "skipped") {
			t.Fatalf("%v: %q", err, output)
		}
		return string(output)
	}
	const quoted = `"\x1b]0;title\a\u009b2J\u202e\n"`
	if got, want := dump(), `key="\xff\x9b" value=`+quoted+" header="+quoted+":null\n"; !strings.HasSuffix(got, want) {
		t.Errorf("got %s, want it to end in %s", got, want)
	}
	var parsed struct {
		Records []struct {
			Key   struct{ Base64 []byte }
			Value string
		}
	}
	err := json.Unmarshal([]byte(dump("--json")), &parsed)
	if err != nil || len(parsed.Records) != 1 || parsed.Records[0].Value != hostile || string(parsed.Records[0].Key.Base64) != "\xff\x9b" {
		t.Errorf("%v: %+v", err, parsed)
	}
}

func TestWALCommandsRefuseWhatIsNoLog(t *testing.T) {
	for args, want := range map[string]string{
		"verify .":                  "there is no WAL directory",
		"verify a b":                "give one directory",
		"salvage absent":            "there is no WAL directory",
		"dump penstock.yaml":        "is not named like a segment",
		"dump orders 0":             "give --config or --data-dir",
		"dump orders x":             "not the number of a partition",
		"dump f --from 5 --to 4":    "--to at least --from",
		"dump orders --data-dir xy": "give the topic's partition too",
	} {
		cmd := command(t, "", strings.Fields("wal "+args)...)
		output, err := cmd.CombinedOutput()
		left, _ := os.ReadDir(cmd.Dir)
		if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), want) || len(left) != 1 {
			t.Errorf("%s: %v, %q, leaving %v; want %q", args, err, output, left, want)
		}
	}
}
