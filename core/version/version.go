// Package version says which build of Penstock is running. Any package may import it, and it imports none of them.
package version

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// release is set by the linker, in make dist.
var release string

// Info describes a build.
type Info struct {
	Version   string `json:"version"` // without a leading v, or "devel" if the build does not know
	Commit    string `json:"commit"`  // empty if it was not built from a checkout, or with -buildvcs=false
	Modified  bool   `json:"modified"`
	GoVersion string `json:"go_version"`
	Platform  string `json:"platform"`
}

// Get describes the running program.
func Get() Info {
	build, _ := debug.ReadBuildInfo()
	return describe(release, cmp.Or(build, &debug.BuildInfo{}))
}

func describe(release string, build *debug.BuildInfo) Info {
	info := Info{
		Version:   strings.TrimPrefix(cmp.Or(release, strings.Trim(build.Main.Version, "()"), "devel"), "v"),
		GoVersion: runtime.Version(),
		Platform:  runtime.GOOS + "/" + runtime.GOARCH,
	}
	for _, setting := range build.Settings {
		switch setting.Key {
		case "vcs.revision":
			info.Commit = setting.Value
		case "vcs.modified":
			info.Modified = setting.Value == "true"
		}
	}
	return info
}

// String is one line for people, such as "1.2.0 (commit 0123456789ab, go1.26.8, linux/amd64)".
func (i Info) String() string {
	var details []string
	if i.Commit != "" {
		details = append(details, fmt.Sprintf("commit %.12s", i.Commit))
	}
	if i.Modified {
		details = append(details, "modified")
	}
	return fmt.Sprintf("%s (%s)", i.Version, strings.Join(append(details, i.GoVersion, i.Platform), ", "))
}
