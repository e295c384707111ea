package show

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTableShowsEverythingAsText(t *testing.T) {
	got := Table([][]string{{"NAME", "N"}, {"a\x1b[2J\n\t\u202e\u009b\u2028\xff", "1"}, {`é "\ 世` + "\ufffd", "2"}})
	want := `NAME                                N
a\x1b[2J\n\t\u202e\u009b\u2028\xff  1
é "\ 世` + "\ufffd                             2\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestBytesSurviveJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := rapid.OneOf(rapid.Just([]byte(nil)), rapid.SliceOf(rapid.Byte()), rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) })).Draw(t, "bytes")
		var (
			line bytes.Buffer
			got  Bytes
		)
		if err := JSONLine(&line, Bytes(sent)); err != nil {
			t.Fatal(err)
		}
		text := strings.TrimSuffix(line.String(), "\n")
		if err := json.Unmarshal(line.Bytes(), &got); err != nil || !bytes.Equal(got, sent) || (got == nil) != (sent == nil) || Text(text) != text {
			t.Fatalf("%q came back as %q through %q: %v", sent, got, text, err)
		}
	})
}
