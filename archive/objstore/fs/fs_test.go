package fs

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/archive/objstore"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, root string) *Store {
	t.Helper()
	s, err := Open(root)
	must(t, err)
	return s
}

func content(w io.Writer) error {
	_, err := io.WriteString(w, "content")
	return err
}

// tree returns all that is below root.
func tree(t *testing.T, root string) (names []string) {
	t.Helper()
	must(t, filepath.WalkDir(root, func(name string, _ os.DirEntry, err error) error {
		if name != root {
			names = append(names, name[len(root)+1:])
		}
		return err
	}))
	return names
}

func TestOnlyAWriteCreatesTheRoot(t *testing.T) {
	root := filepath.Join(t.TempDir(), "new", "root")
	s := open(t, root)
	if _, _, err := s.Get(t.Context(), "a/b"); !errors.Is(err, objstore.ErrNotFound) {
		t.Fatalf("Get returned %v", err)
	}
	must(t, s.Delete(t.Context(), "a/b"))
	if exists(filepath.Dir(root)) {
		t.Fatal("a read made a directory")
	}
	must(t, s.Create(t.Context(), "a/b", content))
	got, err := os.ReadFile(strings.TrimPrefix(s.URL("a/b"), "file://"))
	if err != nil || string(got) != "content" {
		t.Fatalf("the file at the URL holds %q (error %v)", got, err)
	}
}

func TestAVanishedRootIsAnError(t *testing.T) {
	for _, mountPointStays := range []bool{false, true} {
		ctx, root := t.Context(), filepath.Join(t.TempDir(), "share")
		early, writer := open(t, root), open(t, root)
		version, err := writer.Swap(ctx, "small", nil, objstore.Absent)
		must(t, err)
		_, _, err = early.Get(ctx, "small")
		must(t, err)
		late := open(t, root)

		must(t, os.Rename(root, root+".away"))
		if mountPointStays {
			must(t, os.Mkdir(root, dirMode))
		}
		for _, s := range []*Store{early, writer, late} {
			_, _, getErr := s.Get(ctx, "small")
			_, sizeErr := s.Size(ctx, "large")
			_, firstErr := s.Swap(ctx, "other", nil, objstore.Absent)
			_, nextErr := s.Swap(ctx, "small", nil, version)
			var listErr error
			for _, listErr = range s.List(ctx, "a/") {
				break
			}
			for i, err := range []error{getErr, sizeErr, firstErr, nextErr, listErr, s.Create(ctx, "large", content), s.Delete(ctx, "small")} {
				if err == nil || !strings.Contains(err.Error(), "has vanished") {
					t.Errorf("operation %d returned %v", i, err)
				}
			}
		}

		if mountPointStays {
			must(t, os.Remove(root)) // fails if anything was written there
		}
		must(t, os.Rename(root+".away", root))
		_, err = writer.Swap(ctx, "small", nil, version)
		must(t, err)
	}
}

func TestNothingOutlivesItsUse(t *testing.T) {
	ctx, root := t.Context(), t.TempDir()
	s := open(t, root)
	must(t, s.Create(ctx, "a/b/c/large", content))
	version := objstore.Absent
	for range 3 {
		var err error
		version, err = s.Swap(ctx, "a/d/small", nil, version)
		must(t, err)
	}
	must(t, s.Delete(ctx, "a/b/c/large"))
	current := versionDir("a/d/small", version)
	want := []string{markerName, "a", "a/d", "a/d/small", current, current + "/" + string(version)}
	if got := tree(t, root); !slices.Equal(got, want) {
		t.Fatalf("the root holds %q, want %q", got, want)
	}
	must(t, s.Delete(ctx, "a/d/small"))
	if got := tree(t, root); !slices.Equal(got, want[:1]) {
		t.Fatalf("the root holds %q, want only its marker", got)
	}
}

func TestStaleTemporaryFilesAreSwept(t *testing.T) {
	root := t.TempDir()
	s := open(t, root)
	staleFile, staleDir, fresh, object := s.tempPath(), s.tempPath(), s.tempPath(), s.path("old")
	must(t, os.MkdirAll(filepath.Join(staleDir, "inner"), dirMode))
	for _, name := range []string{staleFile, fresh, object} {
		must(t, os.WriteFile(name, nil, fileMode))
	}
	for _, name := range []string{staleFile, staleDir, object} {
		must(t, os.Chtimes(name, time.Time{}, time.Now().Add(-2*staleAge)))
	}
	must(t, s.Create(t.Context(), "new", content))
	if got, want := tree(t, root), []string{markerName, filepath.Base(fresh), "new", "old"}; !slices.Equal(got, want) {
		t.Fatalf("the root holds %q, want %q", got, want)
	}
}

func TestReservedNamesAreNoKeys(t *testing.T) {
	s := open(t, t.TempDir())
	must(t, s.Create(t.Context(), "a", content))
	if err := s.Delete(t.Context(), markerName); err == nil || !exists(s.marker) {
		t.Fatalf("deleting the marker returned %v", err)
	}
}

func TestWritesSurviveTheRemovalOfEmptyDirectories(t *testing.T) {
	s := open(t, t.TempDir())
	var group errgroup.Group
	for writer := range 4 {
		key := "a/b/c/" + strconv.Itoa(writer)
		group.Go(func() (err error) {
			for i := 0; i < 50 && err == nil; i++ {
				err = errors.Join(s.Create(t.Context(), key, content), s.Delete(t.Context(), key))
			}
			return err
		})
	}
	must(t, group.Wait())
}

// mark appends one byte to the object "tally".
func mark(ctx context.Context, s *Store, b byte) error {
	for {
		tally, version, err := s.Get(ctx, "tally")
		if err != nil && !errors.Is(err, objstore.ErrNotFound) {
			return err
		}
		if _, err := s.Swap(ctx, "tally", append(tally, b), version); !errors.Is(err, objstore.ErrConflict) {
			return err
		}
	}
}

const rivalRootVariable = "FS_TEST_RIVAL_ROOT"

// TestMain doubles as a rival process, which marks the tally and prints a line for each mark until its output closes.
func TestMain(m *testing.M) {
	root := os.Getenv(rivalRootVariable)
	if root == "" {
		os.Exit(m.Run())
	}
	s, err := Open(root)
	for err == nil {
		if err = mark(context.Background(), s, 'r'); err == nil {
			_, err = fmt.Println()
		}
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func TestAStoppedOrKilledWriterBlocksNobodyAndUndoesNothing(t *testing.T) {
	const rounds, marksPerRound = 20, 3
	root := t.TempDir()
	s := open(t, root)
	rival := exec.CommandContext(t.Context(), os.Args[0])
	rival.Env, rival.Stderr = append(rival.Environ(), rivalRootVariable+"="+root), os.Stderr
	rival.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := rival.StdoutPipe()
	must(t, err)
	must(t, rival.Start())

	lines, acknowledged := bufio.NewScanner(output), 0
	for round := range rounds {
		must(t, rival.Process.Signal(syscall.SIGCONT))
		if !lines.Scan() {
			t.Fatal("the rival has failed")
		}
		acknowledged++
		must(t, mark(t.Context(), s, 't')) // moves the moment of the signal about
		signal := syscall.SIGSTOP
		if round == rounds-1 {
			signal = syscall.SIGKILL
		}
		must(t, rival.Process.Signal(signal))
		for range marksPerRound - 1 {
			must(t, mark(t.Context(), s, 't'))
		}
	}
	for lines.Scan() {
		acknowledged++
	}
	if err := rival.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Fatalf("the rival ended with %v", err)
	}

	tally, _, err := s.Get(t.Context(), "tally")
	must(t, err)
	ours, unacknowledged := strings.Count(string(tally), "t"), strings.Count(string(tally), "r")-acknowledged
	if ours != rounds*marksPerRound || unacknowledged < 0 || unacknowledged > 1 {
		t.Fatalf("the tally is %s after %d marks of ours and %d of the rival's", tally, rounds*marksPerRound, acknowledged)
	}
}
