package differential

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// message is a pointer to a request, to a response or to a part of one.
type message any

// eachField calls visit with every exported field under value, innermost first.
// The field can be set.
func eachField(value reflect.Value, visit func(name string, field reflect.Value)) {
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			eachField(value.Elem(), visit)
		}
	case reflect.Slice:
		if isList(value) {
			for i := range value.Len() {
				eachField(value.Index(i), visit)
			}
		}
	case reflect.Struct:
		for i := range value.NumField() {
			if field := value.Field(i); field.CanSet() {
				eachField(field, visit)
				visit(value.Type().Field(i).Name, field)
			}
		}
	}
}

func isList(value reflect.Value) bool {
	return value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct
}

// eachList calls visit with every list of T in m.
func eachList[T any](m message, visit func(*[]T)) {
	eachField(reflect.ValueOf(m), func(_ string, field reflect.Value) {
		if list, ok := field.Addr().Interface().(*[]T); ok {
			visit(list)
		}
	})
}

// all returns the elements of every list of T in m.
func all[T any](m message) (found []*T) {
	eachList(m, func(list *[]T) {
		for i := range *list {
			found = append(found, &(*list)[i])
		}
	})
	return found
}

// errorCodes returns every error code in resp, zeros included.
func errorCodes(resp message) (codes []int16) {
	eachField(reflect.ValueOf(resp), func(name string, field reflect.Value) {
		if name == "ErrorCode" {
			codes = append(codes, int16(field.Int()))
		}
	})
	return codes
}

// asSent copies req through its encoding, so fields that its version lacks have
// their defaults.
func asSent(req kmsg.Request) kmsg.Request {
	clone := kmsg.RequestForKey(req.Key())
	clone.SetVersion(req.GetVersion())
	if err := clone.ReadFrom(req.AppendTo(nil)); err != nil {
		panic("differential: a request does not decode: " + err.Error())
	}
	return clone
}
