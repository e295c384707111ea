package schema

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/penstock-io/penstock/core/schema/model"
)

const (
	// frameBytes is the length of what starts a Confluent frame: a zero, and the schema's id in four bytes, big-endian.
	frameBytes = 5
	// maxValidators bounds those that a contract keeps for the schemas that frames name.
	maxValidators = 1024
)

// The errors of a Lookup.
var (
	ErrUnknownID   = errors.New("the id is not that of one of the topic's schemas")
	ErrUnavailable = errors.New("the topic's schema cannot be had just now")
)

// Lookup finds the schema that a frame names. Its error is ErrUnknownID or ErrUnavailable, or wraps one.
type Lookup func(id int32) (model.Schema, error)

// Contract is what one topic's records must meet, or are decoded by. It is safe for concurrent use.
type Contract struct {
	plain          model.Schema
	plainValidator model.Validator
	// ambiguous says that a body without a frame may start as a frame does. Only Avro's can.
	ambiguous bool
	framed    Lookup
	required  []string

	validators      sync.Map // from model.Schema to model.Validator
	validatorsAdded atomic.Uint64
}

// NewContract judges a body without a frame by plain, which is any JSON if nil. If framed is nil, a frame's id is
// ignored, and what follows it is judged by plain too. It fails if plain cannot have a required field.
func NewContract(plain model.Schema, framed Lookup, required []string) (*Contract, error) {
	if plain == nil {
		var err error
		if plain, err = Compile(model.Definition{Format: model.JSON}); err != nil {
			return nil, err
		}
	}
	validator, err := plain.Validator(required)
	if err != nil {
		return nil, err
	}
	return &Contract{
		plain:          plain,
		plainValidator: validator,
		ambiguous:      plain.Format() == model.Avro,
		framed:         framed,
		required:       slices.Clone(required),
	}, nil
}

// Validate returns nil, a *model.ViolationError, or ErrUnavailable. A body that can be read both with and without a frame
// passes if either reading does.
func (c *Contract) Validate(body []byte) error {
	switch {
	case !startsAsFrame(body):
		return c.plainValidator.Validate(body)
	case !c.ambiguous:
		return c.validateFrame(body)
	}
	// The plain reading goes first, so that the leading bytes of a good record are never looked up as an id.
	asPlain := c.plainValidator.Validate(body)
	if asPlain == nil {
		return nil
	}
	if asFrame := c.validateFrame(body); asFrame != nil {
		return likelier(body, asFrame, asPlain)
	}
	return nil
}

// Decode returns a record's value and its type, which is the same pointer for each schema and message. It does not look
// for the required fields. A body that can be read both with and without a frame is taken to have one.
func (c *Contract) Decode(body []byte, arena *model.Arena) (*model.Type, *model.Value, error) {
	if !startsAsFrame(body) {
		return decode(c.plain, body, arena)
	}
	selected, payload, asFrame := c.open(body)
	if asFrame == nil {
		t, value, err := decode(selected, payload, arena)
		if err == nil {
			return t, value, nil
		}
		asFrame = err
	}
	if !c.ambiguous {
		return nil, nil, asFrame
	}
	t, value, asPlain := decode(c.plain, body, arena)
	if asPlain != nil {
		return nil, nil, likelier(body, asFrame, asPlain)
	}
	return t, value, nil
}

func decode(s model.Schema, payload []byte, arena *model.Arena) (*model.Type, *model.Value, error) {
	value, err := s.Decode(payload, arena)
	if err != nil {
		return nil, nil, err
	}
	return s.Type(), value, nil
}

func startsAsFrame(body []byte) bool { return len(body) >= frameBytes && body[0] == 0 }

// likelier picks the error of the reading that the sender meant. Registries count ids up, so a real one starts with zero.
func likelier(body []byte, asFrame, asPlain error) error {
	if body[1] == 0 || errors.Is(asFrame, ErrUnavailable) {
		return asFrame
	}
	return asPlain
}

// open returns the schema that a frame names, and its payload.
func (c *Contract) open(frame []byte) (model.Schema, []byte, error) {
	named := c.plain
	if c.framed != nil {
		id := int32(binary.BigEndian.Uint32(frame[1:]))
		var err error
		switch named, err = c.framed(id); {
		case errors.Is(err, ErrUnknownID):
			return nil, nil, &model.ViolationError{Cause: fmt.Sprintf("the frame names schema %d, which is not one of the topic's", id)}
		case errors.Is(err, ErrUnavailable):
			return nil, nil, err
		case err != nil:
			return nil, nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
	return named.Select(frame[frameBytes:])
}

func (c *Contract) validateFrame(frame []byte) error {
	selected, payload, err := c.open(frame)
	if err != nil {
		return err
	}
	if selected == c.plain {
		return c.plainValidator.Validate(payload)
	}
	if known, ok := c.validators.Load(selected); ok {
		return known.(model.Validator).Validate(payload)
	}
	validator, err := selected.Validator(c.required)
	if err != nil {
		return &model.ViolationError{Cause: "the frame's schema cannot be met: " + err.Error()}
	}
	if c.validatorsAdded.Add(1)%maxValidators == 0 {
		c.validators.Clear()
	}
	c.validators.Store(selected, validator)
	return validator.Validate(payload)
}
