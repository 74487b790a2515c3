package checkpoint

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// This runs in the last release's source. The ConfigMap has every field set, so the release must find all of its own.
func TestOpens(t *testing.T) {
	text, err := os.ReadFile("../../configmap.json")
	if err != nil {
		t.Fatal(err)
	}
	var configMap corev1.ConfigMap
	if err := json.Unmarshal(text, &configMap); err != nil {
		t.Fatal(err)
	}
	held, err := decode(&configMap)
	if err != nil {
		t.Fatal(err)
	}
	expectSet(t, "state", reflect.ValueOf(held))
}

func expectSet(t *testing.T, path string, v reflect.Value) {
	switch {
	case v.IsZero():
		t.Errorf("%s is lost", path)
	case v.Kind() == reflect.Pointer:
		expectSet(t, path, v.Elem())
	case v.Kind() == reflect.Slice:
		expectSet(t, path, v.Index(0))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			expectSet(t, path+"."+v.Type().Field(i).Name, v.Field(i))
		}
	}
}
