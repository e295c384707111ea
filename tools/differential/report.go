package differential

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Report is the outcome of a run.
type Report struct {
	Requests, Sequences int
	// Differences holds, by kind, all that no exception explains.
	Differences map[string]*Difference

	opts       Options
	advertised map[kmsg.Key]versionRange

	mu       sync.Mutex
	apis     map[kmsg.Key]*apiTally
	excepted map[string]int // by the exception's name
}

// Difference is one kind of disagreement.
type Difference struct {
	Count int
	// Example is the case that came at the earliest step, so is quickest to read.
	Example string
	step    int
}

// apiTally counts an API's requests, by version and by the reference's error codes.
type apiTally struct {
	requests, clean int
	versions, codes map[int16]bool
}

func newReport(opts Options) *Report {
	return &Report{
		Differences: make(map[string]*Difference),
		opts:        opts,
		advertised:  make(map[kmsg.Key]versionRange),
		apis:        make(map[kmsg.Key]*apiTally),
		excepted:    make(map[string]int),
	}
}

func (r *Report) countSequence() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Sequences++
}

func (r *Report) countRequest(x *exchange) {
	var codes []int16
	if x.want.resp != nil {
		codes = slices.DeleteFunc(errorCodes(x.want.resp), func(code int16) bool { return code == 0 })
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	tally := r.apis[x.key()]
	if tally == nil {
		tally = &apiTally{versions: make(map[int16]bool), codes: make(map[int16]bool)}
		r.apis[x.key()] = tally
	}
	r.Requests++
	tally.requests++
	tally.versions[x.req.GetVersion()] = true
	if x.want.resp != nil && len(codes) == 0 {
		tally.clean++
	}
	for _, code := range codes {
		tally.codes[code] = true
	}
}

func (r *Report) countException(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.excepted[name]++
}

func (r *Report) addDifference(sequence int, x *exchange, m *mismatch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	kind := x.key().Name() + m.kind()
	d := r.Differences[kind]
	if d == nil {
		d = new(Difference)
		r.Differences[kind] = d
	}
	if d.Count++; d.Count == 1 || x.step < d.step {
		d.step = x.step
		d.Example = fmt.Sprintf("-seed %d -sequence %d, %s\n  where they part: %.1500s\n  against:         %.1500s",
			r.opts.Seed, sequence, r.describe(x), m.want, m.got)
	}
}

func (r *Report) describe(x *exchange) string {
	return fmt.Sprintf("step %d: %s %.3000s\n  %s: %.3000s\n  %s: %.3000s",
		x.step, x.key().Name(), render(x.req), r.opts.Reference.Name, x.want, r.opts.Subject.Name, x.got)
}

// Untested lists the subject's APIs that were never sent, or that could succeed and never did.
func (r *Report) Untested() (names []string) {
	for _, key := range slices.Sorted(maps.Keys(r.advertised)) {
		if tally := r.apis[key]; tally == nil || tally.clean == 0 && !slices.Contains(loginsOnly, key) {
			names = append(names, key.Name())
		}
	}
	return names
}

// Summary tells what was sent, and how often each exception was needed.
func (r *Report) Summary() string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d: %d requests in %d sequences, %d kinds of difference\n", r.opts.Seed, r.Requests, r.Sequences, len(r.Differences))
	for _, key := range slices.Sorted(maps.Keys(r.apis)) {
		tally, versions, sent := r.apis[key], r.advertised[key], 0
		for version := range tally.versions {
			if versions.min <= version && version <= versions.max {
				sent++
			}
		}
		fmt.Fprintf(&text, "%-27s %6d sent, %6d without error, %2d of %2d versions, codes %v\n",
			key.Name(), tally.requests, tally.clean, sent, versions.max-versions.min+1, slices.Sorted(maps.Keys(tally.codes)))
	}
	for _, name := range slices.Sorted(maps.Keys(r.excepted)) {
		fmt.Fprintf(&text, "exception %-32s %6d\n", name, r.excepted[name])
	}
	return text.String()
}
