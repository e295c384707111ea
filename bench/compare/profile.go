package compare

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// capture is one file of a profile.
type capture struct {
	suffix string
	route  string // below /debug/pprof/
	// howToOpen has FILE for the path without its suffix.
	howToOpen string
}

// capturesOf gives tracing the even runs, since it would show in a CPU profile. The runtime counts allocations only up
// to its last collection, so those are the difference of two readings that each force one.
func capturesOf(run int, window time.Duration) []capture {
	lasting := fmt.Sprintf("?seconds=%d", max(1, int(window.Seconds())))
	if run%2 == 0 {
		return []capture{{".trace", "trace" + lasting, "Execution trace:\n  go tool trace FILE.trace\n"}}
	}
	return []capture{
		{".allocs-before.pprof", "heap?gc=1", ""},
		{".cpu.pprof", "profile" + lasting, "CPU: all of it, by shard, and of one shard:\n" +
			"  go tool pprof -http=localhost: FILE.cpu.pprof\n" +
			"  go tool pprof -tags FILE.cpu.pprof\n" +
			"  go tool pprof -top -tagfocus='shard=^0$' FILE.cpu.pprof\n"},
		{".allocs.pprof", "heap?gc=1", "Allocations:\n" +
			"  go tool pprof -top -sample_index=alloc_space -base FILE.allocs-before.pprof FILE.allocs.pprof\n"},
	}
}

// profile saves the profiles of one of Penstock's runs, each as long as a
// window in whole seconds. A nil profile saves none.
type profile struct {
	fetch   func(phase string) error
	started bool
	saving  errgroup.Group
}

func (s *session) newProfile(ctx context.Context, b *broker, workload string, window time.Duration, run int) *profile {
	return &profile{fetch: func(phase string) error {
		path := filepath.Join(s.ProfileDir, fmt.Sprintf("%s%s-run%d", workload, phase, run))
		for _, c := range capturesOf(run, window) {
			if err := download(ctx, "http://"+b.process.AdminAddr+"/debug/pprof/"+c.route, path+c.suffix); err != nil {
				return err
			}
			if run <= 2 { // later ones are opened alike
				s.profileGuide += strings.ReplaceAll(c.howToOpen, "FILE", path)
			}
		}
		return nil
	}}
}

// explainProfiles says how to open what was saved.
func (s *session) explainProfiles() error {
	if s.profileGuide == "" {
		return errors.New("no profile was taken: archives and fail-overs have none")
	}
	s.Progress.Print("\n", s.profileGuide, "\n")
	return nil
}

// start begins a profile, unless one is running. The phase is a part of its files' names.
func (p *profile) start(phase string) {
	if p != nil && !p.started {
		p.started = true
		p.saving.Go(func() error { return p.fetch(phase) })
	}
}

// wait returns once the profile has been saved.
func (p *profile) wait() error {
	if p == nil {
		return nil
	}
	p.started = false
	return p.saving.Wait()
}

func download(ctx context.Context, url, path string) error {
	body, err := request(ctx, http.MethodGet, url)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, body, 0o600)
}
