package avro

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/model"
)

// The library's limits on logical types.
const (
	maxDecimalBytes = 32 << 10
	maxDecimalScale = 1 << 16
	maxTimeMicros   = math.MaxInt64 / 1000
)

type validator struct{ root *node }

func (s *schema) Validator(required []string) (model.Validator, error) {
	root := s.root
	for _, path := range required {
		var possible bool
		if root, possible = root.require(strings.Split(path, ".")); !possible {
			return nil, fmt.Errorf("required field %q is not in the Avro schema, or is always null", path)
		}
	}
	return validator{root}, nil
}

func (v validator) Validate(body []byte) error {
	r := reader{body: body}
	return r.finish(r.walk(v.root, 0, 0))
}

// walk checks one value, inside depth records, arrays and maps, and returns its end.
func (r *reader) walk(n *node, at, depth int) int {
	switch n.kind {
	case kindBoolean:
		return r.skip(at, 1)
	case kindInt:
		_, at = r.int(at)
	case kindLong:
		var value int64
		if value, at = r.long(at); n.logical == "time-micros" && (value > maxTimeMicros || value < -maxTimeMicros) {
			return r.Fail(notTimeOfDay)
		}
	case kindFloat:
		return r.skip(at, 4)
	case kindDouble:
		return r.skip(at, 8)
	case kindString:
		_, at = r.sized(at)
	case kindBytes:
		var content []byte
		if content, at = r.sized(at); at >= 0 && n.logical != "" && !soundDecimal(n.logical, content) {
			return r.Fail("a decimal is malformed or too large")
		}
	case kindFixed:
		return r.skip(at, n.size)
	case kindEnum:
		_, at = r.symbol(n, at)
	case kindUnion:
		var index int
		if index, at = r.branch(n, at); at >= 0 {
			return r.walk(n.branches[index], at, depth)
		}
	case kindRecord:
		return r.walkRecord(n, at, depth+1)
	case kindArray, kindMap:
		return r.walkBlocks(n, at, depth+1)
	case kindMissing:
		if n.name == "" {
			return r.Fail("is required, and is null")
		}
		r.Fail("is required, and is missing")
		return r.Within(n.name)
	}
	return at
}

func (r *reader) walkRecord(n *node, at, depth int) int {
	if depth > model.MaxDepth {
		return r.Fail(codec.TooDeep)
	}
	for _, f := range n.encoded {
		if at = r.walk(f.node, at, depth); at < 0 {
			return r.Within(f.name)
		}
	}
	return at
}

func (r *reader) walkBlocks(n *node, at, depth int) int {
	if depth > model.MaxDepth {
		return r.Fail(codec.TooDeep)
	}
	var count int
	for seen := 0; ; seen += count {
		if count, at = r.block(n, at, seen); count == 0 {
			return at
		}
		if n.kind == kindArray && n.element.empty {
			continue
		}
		for i := range count {
			if n.kind == kindMap {
				_, at = r.sized(at)
			}
			if at >= 0 {
				at = r.walk(n.element, at, depth)
			}
			if at < 0 {
				return r.Within(strconv.Itoa(seen + i))
			}
		}
	}
}

// soundDecimal checks the content of bytes with a logical type. A big-decimal's is Avro again: bytes, then the scale.
func soundDecimal(logical string, content []byte) bool {
	if logical != "big-decimal" {
		return logical != "decimal" || len(content) <= maxDecimalBytes
	}
	inner := reader{body: content}
	unscaled, at := inner.sized(0)
	if at < 0 || len(unscaled) > maxDecimalBytes {
		return false
	}
	scale, at := inner.long(at)
	return at == len(content) && -maxDecimalScale <= scale && scale <= maxDecimalScale
}
