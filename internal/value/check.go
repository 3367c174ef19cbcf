package value

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"reflect"
	"strings"
	"unicode/utf8"
)

var selfDescribing = []reflect.Type{reflect.TypeFor[json.Marshaler](), reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[error]()}

// DescribesItself reports whether values of t choose their own JSON.
func DescribesItself(t reflect.Type) bool {
	for _, method := range selfDescribing {
		if t.Kind() != reflect.Interface && (t.Implements(method) || reflect.PointerTo(t).Implements(method)) {
			return true
		}
	}
	return false
}

// A checker looks for what JSON leaves out. With whole, that is any data at all.
type checker struct{ whole bool }

// checkVisible refuses what would be stored as the same JSON whatever it held.
func (c checker) checkVisible(v reflect.Value, where string) error {
	if !v.IsValid() || DescribesItself(v.Type()) {
		return nil
	}
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return fmt.Errorf("%s is not valid UTF-8; make it a []byte", where)
		}
	case reflect.Pointer, reflect.Interface:
		return c.checkVisible(v.Elem(), where)
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() > reflect.Complex128; i++ {
			if err := c.checkVisible(v.Index(i), where); err != nil {
				return err
			}
		}
	case reflect.Map:
		for key, item := range v.Seq2() {
			if err := errors.Join(c.checkVisible(key, where), c.checkVisible(item, where)); err != nil {
				return err
			}
		}
	case reflect.Struct:
		return c.checkFields(v, where)
	}
	return nil
}

func (c checker) checkFields(v reflect.Value, where string) error {
	visible := false
	for field, item := range v.Fields() {
		if !isStored(field) {
			if c.whole && field.Tag.Get("json") != "-" && !item.IsZero() && !isBookkeeping(v.Type()) && !isBookkeeping(field.Type) {
				return fmt.Errorf("%s has data in the unexported field %s; pass the values that tell one call from another", v.Type(), field.Name)
			}
			continue
		}
		visible = true
		if err := c.checkVisible(item, "field "+field.Name); err != nil {
			return err
		}
	}
	if !visible && v.Type().Size() > 0 && !isBookkeeping(v.Type()) {
		return fmt.Errorf("%s is a %s, which has no exported fields; use its contents, or give it a MarshalJSON method", where, v.Type())
	}
	return nil
}

func isStored(field reflect.StructField) bool {
	return (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-"
}

// isBookkeeping reports whether a type's unexported fields are no part of its value.
func isBookkeeping(t reflect.Type) bool {
	_, isProto := reflect.PointerTo(t).MethodByName("ProtoReflect")
	return isProto || t.PkgPath() == "sync" || strings.HasSuffix(t.Name(), "NoSerde")
}

// Lost returns the first place at which a copy differs from its original, or
// "". Empty and nil are the same, and so are equal times.
func Lost(original, copied any) string {
	return lost(reflect.ValueOf(original), reflect.ValueOf(copied), "the value")
}

func lost(a, b reflect.Value, where string) string {
	if a.IsValid() != b.IsValid() {
		return where + " comes back as nil"
	}
	if !a.IsValid() {
		return ""
	}
	if a.Type() != b.Type() {
		return fmt.Sprintf("%s is a %s and comes back as a %s", where, a.Type(), b.Type())
	}
	if same, decided := sameByMeaning(a, b); decided {
		return lostUnless(same, where)
	}
	switch a.Kind() {
	case reflect.Pointer, reflect.Interface:
		return lost(a.Elem(), b.Elem(), where)
	case reflect.Slice, reflect.Array, reflect.Map:
		if a.Len() != b.Len() {
			return lostUnless(false, where)
		}
		for key, item := range a.Seq2() {
			if place := lost(item, at(b, key), where); place != "" {
				return place
			}
		}
	case reflect.Struct:
		for field, item := range a.Fields() {
			if field.IsExported() || !isBookkeeping(a.Type()) {
				if place := lost(item, b.FieldByIndex(field.Index), "field "+field.Name); place != "" {
					return place
				}
			}
		}
	case reflect.Func:
		return lostUnless(a.IsNil(), where)
	default:
		return lostUnless(a.Equal(b), where)
	}
	return ""
}

func at(v, key reflect.Value) reflect.Value {
	if v.Kind() == reflect.Map {
		return v.MapIndex(key)
	}
	return v.Index(int(key.Int()))
}

func lostUnless(same bool, where string) string {
	if same {
		return ""
	}
	return where + " does not come back as it was"
}

// sameByMeaning decides for the types that have several forms of one value.
func sameByMeaning(a, b reflect.Value) (same, decided bool) {
	if !a.CanInterface() || a.Kind() == reflect.Interface {
		return false, false
	}
	switch x := a.Interface().(type) {
	case []byte:
		return bytes.Equal(x, b.Bytes()), true
	case json.RawMessage, net.IP:
		return true, true // only spacing or padding can change
	}
	if equal := a.MethodByName("Equal"); equal.IsValid() && a.Kind() == reflect.Struct &&
		equal.Type() == reflect.FuncOf([]reflect.Type{a.Type()}, []reflect.Type{reflect.TypeFor[bool]()}, false) {
		return equal.Call([]reflect.Value{b})[0].Bool(), true
	}
	return false, false
}
