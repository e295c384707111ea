package kafka

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/config"
)

const (
	sizeBytes = 4

	// A request that kmsg decodes may take this many times its size, before its own counts show that it is too short.
	maxDecodeExpansion = 136
	// One that it has decoded is taken to hold this many.
	decodedExpansion = 32

	maxPartitionsPerRequest = 100_000

	// usualRequestBytes is enough for all but producers that are tuned for large requests.
	usualRequestBytes = 8 << 20
)

// frameLimits are the largest requests, in bytes. Only Produce carries records.
type frameLimits struct{ produce, other int }

// strangerFrames are for a client that has yet to log in. They fit any token.
var strangerFrames = frameLimits{produce: smallMessageBytes - sizeBytes, other: smallMessageBytes - sizeBytes}

func newFrameLimits(opts Options, stationBytes int) frameLimits {
	produce := min(opts.Limits.RequestBytes, stationBytes/5*2) // leaves room in the part that large messages may have
	wanted := opts.Limits.RequestBytes
	if wanted == config.Default().Limits.RequestBytes {
		wanted = usualRequestBytes
	}
	if produce < wanted {
		opts.Logger.Warn("a shard's share of limits.memory_bytes allows smaller requests than limits.request_bytes", "request_bytes", produce)
	}
	return frameLimits{produce: produce, other: min(max(opts.NetworkBytes/maxDecodeExpansion, 1<<20), usualRequestBytes, produce)}
}

// header is what a response needs to know of its request.
type header struct {
	api           *api
	version       int16
	correlationID int32
}

func (h header) flexible() bool { return h.version >= h.api.flexibleFrom }

// request points into the connection's input, so it is valid only while its
// handler runs.
type request struct {
	header
	clientID string
	body     []byte
}

// next returns the frame that input starts with, without its size. If that
// is incomplete it returns how much input the frame needs, when it can tell.
func (l frameLimits) next(input []byte) (frame []byte, want int, err error) {
	if len(input) < sizeBytes {
		return nil, 0, nil
	}
	size, limit := int(int32(binary.BigEndian.Uint32(input))), l.produce
	rest := input[sizeBytes:]
	if len(rest) >= 2 && kmsg.Key(binary.BigEndian.Uint16(rest)) != kmsg.Produce {
		limit = l.other
	}
	switch {
	case size <= 0 || size > limit:
		return nil, 0, fmt.Errorf("request size %d is not between 1 and %d", size, limit)
	case len(rest) < size:
		return nil, sizeBytes + size, nil
	}
	return rest[:size], 0, nil
}

func (t *apiTable) parseHeader(frame []byte) (request, error) {
	d := newDecoder(frame, false)
	key := d.Int16()
	req := request{header: header{api: t.lookup(key), version: d.Int16(), correlationID: d.Int32()}}
	if req.api == nil {
		return req, fmt.Errorf("unsupported API %d (%s)", key, kmsg.NameForKey(key))
	}
	if !req.api.supports(req.version) {
		// A client learns the versions from this API, so it answers any of its own.
		if req.api.key == kmsg.ApiVersions && d.Ok() {
			return req, nil
		}
		return req, fmt.Errorf("unsupported version %d of %s", req.version, req.api.key.Name())
	}
	req.clientID, _ = d.nullableString()
	d.flexible = req.flexible()
	d.skipTags()
	req.body = d.Src
	if !d.Ok() {
		return req, fmt.Errorf("the header of a %s request is cut short", req.api.key.Name())
	}
	return req, nil
}
