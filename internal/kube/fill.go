package kube

import (
	"encoding/json"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// FillGaps sets what is empty in one value from another of its type. Both are pointers. They share memory afterwards.
func FillGaps[Pointer any](into, from Pointer) {
	fillGaps(reflect.ValueOf(into).Elem(), reflect.ValueOf(from).Elem())
}

func fillGaps(into, from reflect.Value) {
	switch {
	case !into.CanSet():
	case isEmptyValue(into):
		into.Set(from)
	case into.Kind() == reflect.Struct && !isScalarInJSON(into.Type()):
		for i := range into.NumField() {
			fillGaps(into.Field(i), from.Field(i))
		}
	case into.Kind() == reflect.Map:
		for key, value := range from.Seq2() {
			if !into.MapIndex(key).IsValid() {
				into.SetMapIndex(key, value)
			}
		}
	case into.Type() == reflect.TypeFor[[]corev1.Container]():
		fillContainers(into.Interface().([]corev1.Container), from.Interface().([]corev1.Container))
	}
}

func isEmptyValue(v reflect.Value) bool {
	if v.Kind() == reflect.Slice || v.Kind() == reflect.Map {
		return v.Len() == 0
	}
	return v.IsZero()
}

// isScalarInJSON is true of a struct that stands for one value, such as a time or a quantity.
func isScalarInJSON(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// fillContainers pairs containers by name. A sole container with no name pairs with any sole container.
func fillContainers(into, from []corev1.Container) {
	const maxContainers = 50
	bothSole := len(into) == 1 && len(from) == 1
	for i := range into[:min(len(into), maxContainers)] {
		k := slices.IndexFunc(from, func(c corev1.Container) bool {
			eitherUnnamed := c.Name == "" || into[i].Name == ""
			return c.Name == into[i].Name || (bothSole && eitherUnnamed)
		})
		if k >= 0 {
			FillGaps(&into[i], &from[k])
		}
	}
}
