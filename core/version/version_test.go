package version

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestDescribe(t *testing.T) {
	toolchain := runtime.Version() + ", linux/" + runtime.GOARCH + ")"
	checkout := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{
			{Key: "vcs.revision", Value: "0123456789abcdef0123456789abcdef01234567"},
			{Key: "vcs.modified", Value: modified},
		}
	}
	for _, c := range []struct {
		name, release, module string
		settings              []debug.BuildSetting
		want                  string
	}{
		{name: "no build information", want: "devel ("},
		{name: "no version control", module: "(devel)", want: "devel ("},
		{name: "go install", module: "v1.2.0", want: "1.2.0 ("},
		{"a release beats the module", "1.3.0", "v1.2.0", checkout("false"), "1.3.0 (commit 0123456789ab, "},
		{"local changes", "", "v1.2.0+dirty", checkout("true"), "1.2.0+dirty (commit 0123456789ab, modified, "},
	} {
		got := describe(c.release, &debug.BuildInfo{Main: debug.Module{Version: c.module}, Settings: c.settings}).String()
		if want := c.want + toolchain; got != want {
			t.Errorf("%s: got %q, want %q", c.name, got, want)
		}
	}
}
