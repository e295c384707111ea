package fs

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/penstock-io/penstock/archive/objstore"
)

func TestOnlyASetGroupIDRootIsShared(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	for rootMode, want := range map[os.FileMode]struct{ dir, file os.FileMode }{
		0o777:                 {0o700, 0o600},
		0o755 | os.ModeSetgid: {0o750, 0o640},
		0o770 | os.ModeSetgid: {0o770, 0o660},
	} {
		root := t.TempDir()
		must(t, os.Chmod(root, rootMode))
		s := open(t, filepath.Join(root, "store"))
		must(t, s.Create(t.Context(), "a/b/large", content))
		first, err := s.Swap(t.Context(), "a/small", []byte("1"), objstore.Absent)
		must(t, err)
		_, err = s.Swap(t.Context(), "a/small", []byte("2"), first)
		must(t, err)
		must(t, filepath.Walk(s.root, func(name string, info os.FileInfo, err error) error {
			must(t, err)
			if got := info.Mode().Perm(); info.IsDir() && got != want.dir || !info.IsDir() && got != want.file {
				t.Errorf("below %v, %s is %v", rootMode, name, info.Mode())
			}
			return nil
		}))
	}
}
