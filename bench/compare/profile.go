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

func (s *session) profilePath(w *Workload, run int) string {
	return filepath.Join(s.ProfileDir, fmt.Sprintf("%s-run%d.pprof", w.Name, run))
}

// profile is a CPU profile of Penstock, as long as a window in whole seconds.
type profile struct {
	start func()
	wait  func() error // until it has been saved
}

func newProfile(ctx context.Context, adminAddr string, window time.Duration, path string) *profile {
	var fetch errgroup.Group
	url := fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", adminAddr, max(1, int(window.Seconds())))
	return &profile{start: func() { fetch.Go(func() error { return download(ctx, url, path) }) }, wait: fetch.Wait}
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
