package validate

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
)

func TestCreate(t *testing.T) {
	const template = "template: {spec: {restartPolicy: Never, containers: [{name: app, image: a}]}}"
	for _, c := range []struct {
		manifest string
		fields   []string
	}{
		{"v1, kind: Pod, metadata: {generateName: web-}, spec: {containers: [{name: app, image: a}]}", nil},
		{"v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app}]}", []string{"spec.containers[0].image"}},
		{"v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}", nil},
		{"v1, kind: Service, metadata: {name: web}, spec: {}", []string{"spec.ports"}},
		{"batch/v1, kind: Job, metadata: {name: a}, spec: {" + template + "}", nil},
		{"batch/v1, kind: Job, metadata: {name: " + strings.Repeat("a", 64) + "}, spec: {" + template + "}", []string{"metadata.name"}},
	} {
		object, err := runtime.Decode(clientscheme.Codecs.UniversalDeserializer(), []byte("---\n{apiVersion: "+c.manifest+"}"))
		if err != nil {
			t.Fatal(err)
		}
		var fields []string
		for _, invalid := range Create(object) {
			fields = append(fields, invalid.Field)
		}
		if !slices.Equal(fields, c.fields) {
			t.Errorf("%s: got %v, want %v", c.manifest, fields, c.fields)
		}
	}
}
