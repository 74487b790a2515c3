package doctor

import (
	"reflect"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// sanitize makes every string that a pointer leads to safe to print, so that no new field of the diagnosis can be forgotten.
func sanitize(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(printable(v.String()))
	case reflect.Pointer:
		sanitize(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			sanitize(v.Index(i))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				sanitize(value)
			}
		}
	}
}

func printable[T ~string](text T) T {
	return T(holdfast.Printable(string(text)))
}
