package golden

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"
)

// EveryField returns the JSON of a T in which no field is left empty, so that a golden file has every name.
func EveryField[T any](t testing.TB) string {
	t.Helper()
	var filled T
	fill(t, reflect.ValueOf(&filled).Elem())
	text, err := json.MarshalIndent(filled, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return string(text) + "\n"
}

func fill(t testing.TB, v reflect.Value) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			fill(t, v.Field(i))
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(t, v.Index(0))
	case kind == reflect.String:
		v.SetString("text")
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(1)
	case v.CanFloat():
		v.SetFloat(0.5)
	default:
		t.Fatalf("a %s cannot be filled", v.Type())
	}
}
