// Package codec holds the limits and the small steps that the Avro and JSON formats share. Only schema formats may call
// it, and it does no I/O.
package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"math/bits"
	"strings"

	"github.com/penstock-io/penstock/core/schema/model"
)

const (
	maxSchemaBytes = 1 << 20
	maxReferences  = 128

	// MaxColumns bounds the expansion of a schema into a tree, which reuse of a type can make exponential.
	MaxColumns = 10_000
	// TooDeep is the cause for nesting beyond model.MaxDepth.
	TooDeep = "nested more than 64 levels deep"
	// TooManyValues is the cause for a record that exceeds MaxValues.
	TooManyValues = "decodes to too many values for its size"
)

// MaxValues bounds what one body decodes to: a byte may stand for a struct of a thousand nulls.
func MaxValues(body []byte) int { return 1<<18 + 2*len(body) }

// CheckSize refuses a definition that is too large to compile.
func CheckSize(definition model.Definition) error {
	if count := len(definition.References); count > maxReferences {
		return fmt.Errorf("%d references, and the limit is %d", count, maxReferences)
	}
	size := len(definition.Text)
	for _, reference := range definition.References {
		size += len(reference.Text)
	}
	if size > maxSchemaBytes {
		return fmt.Errorf("%d bytes with its references, and the limit is %d", size, maxSchemaBytes)
	}
	return nil
}

// TrimBOM drops the byte-order mark that some editors put first.
func TrimBOM(text string) string { return strings.TrimPrefix(text, "\uFEFF") }

// Fault records why a walk over a body failed. Walks return offsets, and a negative one once they have failed.
type Fault struct{ violation *model.ViolationError }

// Fail records the cause, and returns a negative offset.
func (f *Fault) Fail(cause string) int {
	f.violation = &model.ViolationError{Cause: cause}
	return -1
}

// Within puts a name before the path of the failure as the walk unwinds, and returns a negative offset.
func (f *Fault) Within(name string) int {
	if f.violation.Field != "" {
		name += "." + f.violation.Field
	}
	f.violation.Field = name
	return -1
}

// Err returns the *model.ViolationError, or nil.
func (f *Fault) Err() error {
	if f.violation == nil {
		return nil
	}
	return f.violation
}

var keySeed = maphash.MakeSeed()

// UniqueKeys leaves each key of a map's items once, with its last value. Readers of Parquet refuse repeated keys.
func UniqueKeys(items []model.Value, arena *model.Arena) []model.Value {
	if len(items) <= 2 {
		return items
	}
	// A slot is four bytes: the index of an entry's value, or zero. At most half are in use.
	mask := uint64(1)<<bits.Len(uint(len(items)-1)) - 1
	slots := arena.Bytes(4 * int(mask+1))
	kept := items[:0]
	for i := 0; i < len(items); i += 2 {
		for slot := maphash.Bytes(keySeed, items[i].Bytes); ; slot++ {
			cell := slots[4*(slot&mask):]
			held := binary.LittleEndian.Uint32(cell)
			if held == 0 {
				binary.LittleEndian.PutUint32(cell, uint32(len(kept)+1))
				kept = append(kept, items[i], items[i+1])
				break
			}
			if bytes.Equal(kept[held-1].Bytes, items[i].Bytes) {
				kept[held] = items[i+1]
				break
			}
		}
	}
	return kept
}
