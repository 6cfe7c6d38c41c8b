package large

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

func typed(object kube.Object) *snapshot.Resource {
	kinds, _, _ := scheme.Scheme.ObjectKinds(object)
	object.GetObjectKind().SetGroupVersionKind(kinds[0])
	return snapshot.ResourceOf(object)
}

// Dump writes the objects as kubectl get does with -o json or -o yaml.
func Dump(w io.Writer, objects iter.Seq[kube.Object], asYAML bool) error {
	out := bufio.NewWriterSize(w, 1<<20)
	head, between, tail := "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n        ", ",\n        ", "\n    ],\n    \"kind\": \"List\",\n    \"metadata\": {\n        \"resourceVersion\": \"\"\n    }\n}\n"
	if asYAML {
		head, between, tail = "apiVersion: v1\nitems:\n", "", "kind: List\nmetadata:\n  resourceVersion: \"\"\n"
	}
	for object := range objects {
		typed(object)
		object.SetManagedFields(nil)
		// kubectl sorts the keys.
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		var text []byte
		if asYAML && err == nil {
			text, err = yaml.Marshal([]map[string]any{fields})
		} else if err == nil {
			text, err = json.MarshalIndent(fields, "        ", "    ")
		}
		if err != nil {
			return err
		}
		_, _ = out.WriteString(head)
		_, _ = out.Write(text)
		head = between
	}
	_, _ = out.WriteString(tail)
	return out.Flush()
}

// Seed writes the objects straight into the etcd at that address, which takes seconds where the API server would take many minutes.
func Seed(etcd string, objects iter.Seq[kube.Object]) error {
	var puts []string
	for object := range objects {
		resource := string(typed(object).Kind)
		if resource == string(snapshot.Nodes) {
			resource = "minions"
		}
		var value bytes.Buffer
		if err := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(object, &value); err != nil {
			return err
		}
		key := strings.ReplaceAll("/registry/"+resource+"/"+object.GetNamespace()+"/"+object.GetName(), "//", "/")
		put, _ := json.Marshal(map[string]map[string][]byte{"requestPut": {"key": []byte(key), "value": value.Bytes()}})
		if puts = append(puts, string(put)); len(puts) < 100 {
			continue
		}
		if err := commit(etcd, puts); err != nil {
			return err
		}
		puts = nil
	}
	return commit(etcd, puts)
}

func commit(etcd string, puts []string) error {
	response, err := http.Post(etcd+"/v3/kv/txn", "application/json", strings.NewReader(`{"success":[`+strings.Join(puts, ",")+`]}`))
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd: %s", body)
	}
	return nil
}
