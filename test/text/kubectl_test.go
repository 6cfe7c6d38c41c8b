package text

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	cliprinters "k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/rest"
	"k8s.io/kubectl/pkg/describe"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	_ "k8s.io/kubernetes/pkg/apis/apps/install"
	_ "k8s.io/kubernetes/pkg/apis/batch/install"
	_ "k8s.io/kubernetes/pkg/apis/core/install"
	_ "k8s.io/kubernetes/pkg/apis/policy/install"
	_ "k8s.io/kubernetes/pkg/apis/storage/install"
	"k8s.io/kubernetes/pkg/printers"
	"k8s.io/kubernetes/pkg/printers/internalversion"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// terminal prints objects with kubectl's own describers and the API server's own table printers.
type terminal struct {
	*testing.T
	objects []kube.Object
	strings.Builder
}

func (t *terminal) of(kind snapshot.Kind) []kube.Object {
	return slices.DeleteFunc(slices.Clone(t.objects), func(o kube.Object) bool { return snapshot.ResourceOf(o).Kind != kind })
}

func (t *terminal) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *terminal) command(verb string, kind snapshot.Kind, flags string) {
	if kind.Resource().Namespaced {
		flags += " -A"
	}
	_, _ = fmt.Fprintf(t, "$ kubectl %s %s%s\n", verb, kind, flags)
}

func (t *terminal) describe(kinds ...snapshot.Kind) {
	for _, kind := range kinds {
		r := kind.Resource()
		config := &rest.Config{Transport: t, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON}}
		describer, _ := describe.DescriberFor(schema.GroupKind{Group: r.Group, Kind: r.Name}, config)
		t.command("describe", kind, "")
		for _, o := range t.of(kind) {
			text, err := describer.Describe(o.GetNamespace(), o.GetName(), describe.DescriberSettings{ShowEvents: true})
			t.must(err)
			t.WriteString(text + "\n\n")
		}
		if len(t.of(kind)) == 0 {
			t.WriteString("No resources found\n")
		}
	}
}

var tables = printers.NewTableGenerator().With(internalversion.AddHandlers)

func (t *terminal) get(kinds ...snapshot.Kind) {
	for _, kind := range kinds {
		t.command("get", kind, map[bool]string{false: " -o wide --show-labels"}[kind == snapshot.Events])
		all := &metav1.Table{}
		for _, o := range t.of(kind) {
			internal, err := legacyscheme.Scheme.ConvertToVersion(o, runtime.InternalGroupVersioner)
			t.must(err)
			table, err := tables.GenerateTable(internal, printers.GenerateOptions{Wide: true})
			t.must(err)
			all.ColumnDefinitions, all.Rows = table.ColumnDefinitions, append(all.Rows, table.Rows...)
		}
		if len(all.Rows) == 0 {
			t.WriteString("No resources found\n")
			continue
		}
		options := cliprinters.PrintOptions{Wide: kind != snapshot.Events, ShowLabels: kind != snapshot.Events, WithNamespace: kind.Resource().Namespaced}
		t.must(cliprinters.NewTablePrinter(options).PrintObj(all, t))
	}
}

// RoundTrip answers the describers' requests, in memory.
func (t *terminal) RoundTrip(request *http.Request) (*http.Response, error) {
	_, path, _ := strings.Cut(request.URL.Path, "/v1/")
	parts, namespace := strings.Split(path, "/"), ""
	if len(parts) > 2 && parts[0] == "namespaces" {
		namespace, parts = parts[1], parts[2:]
	}
	byFields, byLabels := fields.ParseSelectorOrDie(request.URL.Query().Get("fieldSelector")), labels.Everything()
	if selector, err := labels.Parse(request.URL.Query().Get("labelSelector")); err == nil {
		byLabels = selector
	}
	found := slices.DeleteFunc(t.of(snapshot.Kind(parts[0])), func(o kube.Object) bool {
		return (namespace != "" && o.GetNamespace() != namespace) || (len(parts) > 1 && o.GetName() != parts[1]) || !byFields.Matches(fieldsOf(o)) || !byLabels.Matches(labels.Set(o.GetLabels()))
	})
	answer, body := httptest.NewRecorder(), &bytes.Buffer{}
	answer.Header().Set("Content-Type", runtime.ContentTypeJSON)
	switch answer.Body = body; {
	case len(parts) == 1:
		t.must(json.NewEncoder(body).Encode(map[string][]kube.Object{"items": found}))
	case len(found) == 1:
		t.must(json.NewEncoder(body).Encode(found[0]))
	default:
		answer.WriteHeader(http.StatusNotFound)
	}
	return answer.Result(), nil
}

func fieldsOf(object kube.Object) fields.Set {
	switch o := object.(type) {
	case *corev1.Pod:
		return fields.Set{"spec.nodeName": o.Spec.NodeName, "status.phase": string(o.Status.Phase)}
	case *corev1.Event:
		about := o.InvolvedObject
		return fields.Set{"involvedObject.name": about.Name, "involvedObject.namespace": about.Namespace, "involvedObject.kind": about.Kind, "involvedObject.uid": string(about.UID)}
	}
	return nil
}
