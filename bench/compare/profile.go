package compare

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// profile saves CPU profiles of one of Penstock's runs, each as long as a
// window in whole seconds. A nil profile saves none.
type profile struct {
	fetch   func(phase string) error
	started bool
	saving  errgroup.Group
}

func (s *session) newProfile(ctx context.Context, b *broker, workload string, window time.Duration, run int) *profile {
	url := fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", b.process.AdminAddr, max(1, int(window.Seconds())))
	return &profile{fetch: func(phase string) error {
		return download(ctx, url, filepath.Join(s.ProfileDir, fmt.Sprintf("%s%s-run%d.pprof", workload, phase, run)))
	}}
}

// start begins a profile, unless one is running. The phase is a part of its file's name.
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
