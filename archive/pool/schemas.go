package pool

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/penstock-io/penstock/archive/parquet"
	"github.com/penstock-io/penstock/core/schema"
	"github.com/penstock-io/penstock/core/schema/model"
)

const (
	maxCompiledBundles = 64
	// maxUnlistedTypes bounds how often one side has a file begun again.
	maxUnlistedTypes = 32
)

var (
	errUnlistedType = errors.New("a record is of a message that has no columns yet")
	errTooManyTypes = fmt.Errorf("the file has records of over %d other messages", maxUnlistedTypes)
)

// compiled is a bundle, ready to decode by.
type compiled struct {
	contract *schema.Contract
	types    []*model.Type
	err      error // which every record gets, since waiting would not mend it
}

// bundleCache compiles a bundle once for all the files that it is sent with.
type bundleCache struct {
	mu       sync.Mutex
	byDigest map[[sha256.Size]byte]func() compiled
}

func (c *bundleCache) compile(bundle model.Bundle) compiled {
	digest := sha256.Sum256(fmt.Appendf(nil, "%#v", bundle))
	c.mu.Lock()
	get := c.byDigest[digest]
	if get == nil {
		if c.byDigest == nil || len(c.byDigest) == maxCompiledBundles {
			c.byDigest = map[[sha256.Size]byte]func() compiled{}
		}
		get = sync.OnceValue(func() compiled {
			contract, types, err := schema.FromBundle(bundle)
			if err != nil {
				return compiled{err: fmt.Errorf("the topic's schema cannot be used: %w", err)}
			}
			return compiled{contract: contract, types: types}
		})
		c.byDigest[digest] = get
	}
	c.mu.Unlock()
	return get()
}

// sideDecoder decodes one job's keys or values. A Protobuf frame may name any message of its file, of which a bundle
// lists only the likely ones, so it adds to its types those that it meets.
type sideDecoder struct {
	compiled // its types are nil without a schema
	listed   int
	last     *model.Type
}

func (c *bundleCache) decoder(bundle model.Bundle) *sideDecoder {
	if len(bundle.Versions) == 0 {
		return new(sideDecoder)
	}
	d := &sideDecoder{compiled: c.compile(bundle)}
	d.types, d.listed = append([]*model.Type{}, d.types...), len(d.types)
	return d
}

// Decode implements parquet.Decoder.
func (d *sideDecoder) Decode(body []byte, arena *model.Arena) (*model.Type, *model.Value, error) {
	if d.err != nil {
		return nil, nil, d.err
	}
	t, v, err := d.contract.Decode(body, arena)
	if err != nil || t == d.last || t == nil {
		return t, v, err
	}
	if !slices.Contains(d.types, t) {
		if len(d.types) == d.listed+maxUnlistedTypes {
			return nil, nil, errTooManyTypes
		}
		d.types = append(d.types, t)
	}
	d.last = t
	return t, v, nil
}

// decoders are those of one job.
type decoders struct{ key, val *sideDecoder }

func (d decoders) types() parquet.Types { return parquet.Types{Key: d.key.types, Val: d.val.types} }

func (d decoders) typeCount() int { return len(d.key.types) + len(d.val.types) }
