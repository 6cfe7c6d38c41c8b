package properties

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
	"sigs.k8s.io/yaml/kyaml"
)

// dump is a file that holds one API object or one List, and nothing else.
type dump struct {
	objects []unstructured.Unstructured
	isList  bool
}

func parseDump(content string) (dump, bool) {
	asJSON, err := yaml.YAMLToJSONStrict([]byte(content))
	isStream := strings.Contains(content, "\n---") || strings.Contains(content, "\n{")
	if err != nil || isStream || strings.Contains(content, "...") {
		return dump{}, false
	}
	var object unstructured.Unstructured
	if object.UnmarshalJSON(asJSON) != nil || object.GetAPIVersion() == "" {
		return dump{}, false
	}
	if !object.IsList() {
		return dump{objects: []unstructured.Unstructured{object}}, object.GetName() != ""
	}
	list, err := object.ToList()
	if err != nil || object.GetKind() != "List" {
		return dump{}, false
	}
	return dump{objects: list.Items, isList: true}, true
}

// without returns the dump less the objects that match.
func (d dump) without(matches func(unstructured.Unstructured) bool) dump {
	d.objects = slices.DeleteFunc(slices.Clone(d.objects), matches)
	return d
}

// formats are those of `kubectl get -o`.
var formats = []string{"json", "yaml", "kyaml"}

func (d dump) print(t *testing.T, format string) string {
	items := []any{}
	for _, object := range d.objects {
		items = append(items, object.Object)
	}
	var value any = map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
	if !d.isList {
		value = items[0]
	}
	var text []byte
	var err error
	switch format {
	case "json":
		text, err = json.MarshalIndent(value, "", "    ")
	case "yaml":
		text, err = yaml.Marshal(value)
	case "kyaml":
		text, err = new(kyaml.Encoder).Marshal(value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(text)) + "\n"
}
