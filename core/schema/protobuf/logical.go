package protobuf

import (
	"slices"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/penstock-io/penstock/core/schema/model"
)

// The years 1 to 9999, which are all that a Timestamp may hold.
const (
	minTimestampSeconds = -62135596800
	maxTimestampSeconds = 253402300799
)

// logicalTypes are the messages that a column holds as one value. One that is out of its range is null.
var logicalTypes = map[protoreflect.FullName]struct {
	kind    model.Kind
	fields  int // integers, numbered from 1
	convert func(*model.Value)
}{
	"google.protobuf.Timestamp": {model.Timestamptz, 2, convertTimestamp},
	"google.type.Date":          {model.Date, 3, convertDate},
	"google.type.TimeOfDay":     {model.Time, 4, convertTimeOfDay},
}

func adoptLogicalType(l *layout) {
	descriptor := l.message.descriptor
	if descriptor.ParentFile().Path() == "google/protobuf/wrappers.proto" {
		l.valueType, l.convert = l.valueType.Fields[0].Type, unwrap
		return
	}
	// A schema may give a message of its own one of these names.
	logical, ok := logicalTypes[descriptor.FullName()]
	foreign := func(f field) bool {
		return f.repeated || int(f.descriptor.Number()) != f.index+1 || f.kind != protoreflect.Int32Kind && f.kind != protoreflect.Int64Kind
	}
	if ok && len(l.message.fields) == logical.fields && !slices.ContainsFunc(l.message.fields, foreign) {
		l.valueType, l.convert = &model.Type{Kind: logical.kind}, logical.convert
	}
}

func unwrap(v *model.Value) {
	v.Int, v.Float, v.Bytes = v.Items[0].Int, v.Items[0].Float, v.Items[0].Bytes
}

func convertTimestamp(v *model.Value) {
	seconds, nanos := v.Items[0].Int, v.Items[1].Int
	v.Present = minTimestampSeconds <= seconds && seconds <= maxTimestampSeconds && below(nanos, 1e9)
	v.Int = seconds*1e6 + nanos/1e3
}

// convertDate makes null of a partial date too, such as one without a year.
func convertDate(v *model.Value) {
	year, month, day := v.Items[0].Int, v.Items[1].Int, v.Items[2].Int
	midnight := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	v.Present = below(year-1, 9999) && below(month-1, 12) && int64(midnight.Day()) == day
	v.Int = midnight.Unix() / (24 * 60 * 60)
}

func convertTimeOfDay(v *model.Value) {
	hours, minutes, seconds, nanos := v.Items[0].Int, v.Items[1].Int, v.Items[2].Int, v.Items[3].Int
	v.Present = below(hours, 24) && below(minutes, 60) && below(seconds, 60) && below(nanos, 1e9)
	v.Int = ((hours*60+minutes)*60+seconds)*1e6 + nanos/1e3
}

func below(n, limit int64) bool { return 0 <= n && n < limit }
