package compare

import (
	"context"
	"errors"
	"fmt"
	"io"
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

func (s *session) newProfile(ctx context.Context, b *broker, w *Workload, window time.Duration, run int) *profile {
	url := fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", b.process.AdminAddr, max(1, int(window.Seconds())))
	return &profile{fetch: func(phase string) error {
		return download(ctx, url, filepath.Join(s.ProfileDir, fmt.Sprintf("%s%s-run%d.pprof", w.Name, phase, run)))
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
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(resp.Body)
	if err := errors.Join(err, resp.Body.Close()); err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", url, resp.Status, body)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, body, 0o600)
}
