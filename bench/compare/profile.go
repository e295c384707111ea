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

func (s *session) profilePath(name string) string { return filepath.Join(s.ProfileDir, name+".pprof") }

// profiler returns a function that starts a CPU profile of Penstock, as long as
// the window in whole seconds, and one that waits until it has been saved.
func profiler(ctx context.Context, adminAddr string, window time.Duration, path string) (start func(), await func() error) {
	var fetch errgroup.Group
	url := fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", adminAddr, max(1, int(window.Seconds())))
	return func() { fetch.Go(func() error { return download(ctx, url, path) }) }, fetch.Wait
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
