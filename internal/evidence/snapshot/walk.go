package snapshot

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
)

// spot is where a string stands in an object.
type spot struct {
	// holder is the innermost struct, and field its field that is or has the string.
	holder reflect.Value
	field  string
	// key is the index or key within that field, if it is a list or a map.
	key string
	// path leads there from the top. It is valid only during the call.
	path []string
}

// rewrite replaces every free string below v, in a fixed order. Enumerations have types of their own, and are passed over.
// It goes by reflection so that it also meets the fields that a later API adds.
func rewrite(v reflect.Value, at spot, change func(spot, string) string) {
	within := func(key string) spot { return spot{at.holder, at.field, key, append(at.path, key)} }
	switch t := v.Type(); {
	case v.IsZero():
	case t == reflect.TypeFor[string]():
		if changed := change(at, v.String()); changed != v.String() {
			v.SetString(changed)
		}
	case t.Kind() == reflect.Pointer:
		rewrite(v.Elem(), at, change)
	case t.Kind() == reflect.Struct:
		for i := range t.NumField() {
			if value := v.Field(i); value.CanSet() && !value.IsZero() {
				name := t.Field(i).Name
				rewrite(value, spot{v, name, "", append(at.path, name)}, change)
			}
		}
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			rewrite(v.Index(i), within(strconv.Itoa(i)), change)
		}
	case t.Kind() == reflect.Map && t.Elem() == reflect.TypeFor[string]():
		for _, key := range slices.SortedFunc(v.Seq(), func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) }) {
			old := v.MapIndex(key).String()
			if changed := change(within(key.String()), old); changed != old {
				v.SetMapIndex(key, reflect.ValueOf(changed))
			}
		}
	}
}

func rewriteAll[T any](root T, change func(spot, string) string) {
	rewrite(reflect.ValueOf(root), spot{path: make([]string, 0, 32)}, change)
}
