package differential

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/tools/wire"
)

// mismatch is the first place where two answers differ.
type mismatch struct {
	path      string // such as Topics.Partitions.ErrorCode
	want, got string
}

// kind is the same for mismatches that are likely to have one cause.
func (m *mismatch) kind() string {
	if m.path == "" || strings.HasSuffix(m.path, "ErrorCode") {
		return fmt.Sprintf("%s: %.40s, not %.40s", m.path, m.got, m.want)
	}
	return m.path
}

// compare returns nil if the answers are equal.
func compare(want, got answer) *mismatch {
	switch {
	case want.instead != got.instead:
		outcome := func(a answer) string {
			if a.resp != nil {
				return "answered"
			}
			return a.instead
		}
		return &mismatch{want: outcome(want), got: outcome(got)}
	case want.resp == nil:
		return nil
	}
	return compareValues("", reflect.ValueOf(want.resp), reflect.ValueOf(got.resp))
}

func compareValues(path string, want, got reflect.Value) *mismatch {
	switch {
	case want.Kind() == reflect.Pointer && !want.IsNil() && !got.IsNil():
		return compareValues(path, want.Elem(), got.Elem())
	case isList(want) && want.Len() > 0 && want.Len() == got.Len():
		for i := range want.Len() {
			if m := compareValues(path, want.Index(i), got.Index(i)); m != nil {
				return m
			}
		}
		return nil
	case isList(want) && want.Len() != got.Len():
		return &mismatch{path: path, want: renderSurplus(want, got), got: renderSurplus(got, want)}
	case want.Kind() == reflect.Struct && want.Type().Name() != "Tags":
		return compareStructs(path, want, got)
	case reflect.DeepEqual(want.Interface(), got.Interface()):
		return nil
	}
	return &mismatch{path: path, want: renderValue(path, want), got: renderValue(path, got)}
}

// compareStructs looks at the error code first, since that explains the rest.
func compareStructs(path string, want, got reflect.Value) *mismatch {
	if code := want.FieldByName("ErrorCode"); code.IsValid() {
		if m := compareValues(path+".ErrorCode", code, got.FieldByName("ErrorCode")); m != nil {
			return m
		}
	}
	for i := range want.NumField() {
		if m := compareValues(path+"."+want.Type().Field(i).Name, want.Field(i), got.Field(i)); m != nil {
			return m
		}
	}
	return nil
}

// renderSurplus prints the elements of list that other lacks.
func renderSurplus(list, other reflect.Value) string {
	surplus, shared := renderItems("", list), renderItems("", other)
	surplus = slices.DeleteFunc(surplus, func(item string) bool { return slices.Contains(shared, item) })
	return fmt.Sprintf("%d items, with %s", list.Len(), surplus)
}

func (a answer) String() string {
	if a.resp == nil {
		return a.instead
	}
	return render(a.resp)
}

// render prints m on one line, without the fields that are zero or null.
func render(m message) string { return renderValue("", reflect.ValueOf(m)) }

func renderValue(name string, value reflect.Value) string {
	switch kind := value.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Slice) && value.IsNil():
		return "null"
	case kind == reflect.Pointer:
		return renderValue(name, value.Elem())
	case kind == reflect.Struct:
		var fields []string
		for i := range value.NumField() {
			if name, field := value.Type().Field(i).Name, value.Field(i); field.CanInterface() && !field.IsZero() {
				fields = append(fields, name+":"+renderValue(name, field))
			}
		}
		return "{" + strings.Join(fields, " ") + "}"
	case kind == reflect.String:
		return fmt.Sprintf("%.60q", value.String())
	case kind == reflect.Array:
		id := value.Interface().(topicID)
		return fmt.Sprintf("id-%x%x", id[:1], id[14:])
	case strings.HasSuffix(name, "Records") && !isList(value), strings.HasSuffix(name, "RecordBatches"):
		return renderBatches(value.Bytes())
	case kind == reflect.Slice && value.Type().Elem().Kind() == reflect.Uint8:
		return fmt.Sprintf("%.100q", value.Bytes())
	case kind == reflect.Slice:
		return fmt.Sprint(renderItems(name, value))
	case strings.HasSuffix(name, "ErrorCode") && value.Int() != 0:
		return fmt.Sprintf("%d/%s", value.Int(), kerr.TypedErrorForCode(int16(value.Int())).Message)
	}
	return fmt.Sprint(value.Interface())
}

func renderItems(name string, list reflect.Value) []string {
	items := make([]string, list.Len())
	for i := range items {
		items[i] = renderValue(name, list.Index(i))
	}
	return items
}

func renderBatches(records []byte) string {
	var parts []string
	for _, b := range wire.Batches(records) {
		parts = append(parts, renderBatch(b))
	}
	if rest := len(records) - wholeBytes(records); rest > 0 {
		parts = append(parts, fmt.Sprint(rest, " more bytes"))
	}
	return "<" + strings.Join(parts, "; ") + ">"
}

func renderBatch(b batch.Batch) string {
	text := fmt.Sprintf("%d..%d %dB attributes %#x epoch %d times %d..%d crc %x",
		b.BaseOffset(), b.LastOffset(), len(b), b[checksumEnd:checksumEnd+2], b.LeaderEpoch(), b.FirstTimestamp(), b.MaxTimestamp(), b[checksumAt:checksumEnd])
	if b.ProducerID() != -1 {
		text += fmt.Sprintf(" producer %d/%d sequence %d", b.ProducerID(), b.ProducerEpoch(), b.BaseSequence())
	}
	if !b.ChecksumOK() {
		text += " (damaged)"
	}
	return text
}
