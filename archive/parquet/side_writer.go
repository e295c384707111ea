package parquet

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/schema/model"
)

// Decoder gives a key's or a value's fields. The same schema must always give the same Type pointer, which is nil if it
// says nothing about the fields.
type Decoder interface {
	Decode(body []byte, arena *model.Arena) (*model.Type, *model.Value, error)
}

// Limits of one side.
const (
	// maxShreddedBytes bounds a record in open pages. A few bytes can stand for a list of thousands of wide structs.
	maxShreddedBytes = 32 << 20
	typedBlockBytes  = 2 * blockBytes // of finished pages, which end the block
	columnPageBytes  = 8 << 10        // on average, so that a wide schema's pages are worth their headers
	maxErrorBytes    = 512
	maxPlans         = 256
)

// sideWriter gathers the decoded fields of one block's keys, or of its values. Its pages end at rows of their own.
type sideWriter struct {
	decoder Decoder
	rawLeaf int           // keyLeaf or valueLeaf
	fields  node          // the side, with only its decoded fields
	columns []typedColumn // ErrorName, and then the fields' leaves

	plans    map[*model.Type]*step
	lastType *model.Type
	lastPlan *step
	arena    model.Arena
	sole     [1]model.Value // the one field of a type that is no struct

	pageRows, pageSize int
	chunksSize         int
}

func newSideWriters(root node, o *Options) (sides []*sideWriter) {
	for rawLeaf, decoder := range []Decoder{keyLeaf: o.KeyDecoder, valueLeaf: o.ValDecoder} {
		side := root.child(root.Children[rawLeaf])
		if len(side.Children) == 1 {
			continue
		}
		if decoder == nil {
			panic("parquet: typed columns have no decoder")
		}
		s := &sideWriter{decoder: decoder, rawLeaf: rawLeaf, fields: side, plans: map[*model.Type]*step{}}
		s.fields.Children = side.Children[2:]
		for _, leaf := range side.leaves()[1:] {
			s.columns = append(s.columns, typedColumn{leaf: leaf, repeated: leaf.maxRepetition > 0})
		}
		sides = append(sides, s)
	}
	return sides
}

func (s *sideWriter) add(r *batch.Record, scratch *pageScratch) {
	body := r.Value
	if s.rawLeaf == keyLeaf {
		body = r.Key
	}
	var (
		parts  []model.Value
		size   int
		reason []byte
	)
	if body != nil {
		var err error
		if parts, size, err = s.decode(body); err != nil {
			reason = bytes.ToValidUTF8(fmt.Appendf([]byte{}, "%.*s", maxErrorBytes, err.Error()), []byte("?"))
		}
	}
	s.columns[0].addBytes(reason, present)
	if parts != nil {
		s.lastPlan.storeParts(parts, startsRow)
	} else {
		nothing := step{columns: s.columns[1:]}
		nothing.storeNulls(startsRow, present-1)
		size = levelsCost*len(s.columns) + len(reason)
	}
	s.pageRows++
	if s.pageSize += size; s.pageSize >= max(pageBytes, columnPageBytes*len(s.columns)) {
		s.endPages(scratch)
	}
}

// decode returns the fields of a body that fit lastPlan, if it has any, and their size in open pages. A panic is only
// this record's error: nothing has been stored yet, and the next attempt at the archive would meet it again.
func (s *sideWriter) decode(body []byte) (parts []model.Value, size int, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			parts, err = nil, fmt.Errorf("the decoder failed: %v", cause)
		}
	}()
	s.arena.Reset()
	t, v, err := s.decoder.Decode(body, &s.arena)
	if err != nil || t == nil || !v.Present {
		return nil, 0, err
	}
	if parts = v.Items; t.Kind != model.Struct {
		s.sole[0] = *v
		parts = s.sole[:]
	}
	if t != s.lastType {
		s.lastType, s.lastPlan = t, s.planFor(t)
	}
	f := fitting{room: maxShreddedBytes}
	if !f.allFit(s.lastPlan, parts) {
		_, field, _ := strings.Cut(f.misfit.path, ".")
		return nil, 0, &model.ViolationError{Field: field, Cause: f.cause}
	}
	return parts, maxShreddedBytes - f.room + valueCost, nil
}

func (s *sideWriter) planFor(t *model.Type) *step {
	plan := s.plans[t]
	if plan == nil {
		if len(s.plans) == maxPlans {
			clear(s.plans)
		}
		plan = new(newStep(s.fields, asStruct(t), s.columns[1:]))
		s.plans[t] = plan
	}
	return plan
}

func (s *sideWriter) endPages(scratch *pageScratch) {
	if s.pageRows == 0 {
		return
	}
	kept := 0
	s.chunksSize = 0
	for i := range s.columns {
		c := &s.columns[i]
		c.endPage(&c.leaf, s.pageRows, scratch)
		s.chunksSize += c.chunk.Len()
		if kept += cap(c.repetitions) + cap(c.definitions) + cap(c.plain) + 8*cap(c.numbers); kept > maxKeptBytes {
			c.page = page{}
		}
	}
	s.pageRows, s.pageSize = 0, 0
}

// reset starts the next block.
func (s *sideWriter) reset() {
	kept := 0
	for i := range s.columns {
		c := &s.columns[i]
		c.reset()
		if kept += c.chunk.Cap(); kept > maxKeptBytes {
			c.chunk = bytes.Buffer{}
		}
	}
	s.chunksSize = 0
}
