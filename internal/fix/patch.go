package fix

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/kube/validate"
)

// fields is one level of a patch, whose shape is that of any part of any object.
type fields map[string]json.RawMessage

// diff returns the strategic merge patch from one object to the other, without their status.
func diff(before, after kube.Object) fields {
	// It fails only for a type without a schema, or for lists that no valid object has. check notices an empty patch.
	encoded, _ := strategicpatch.CreateTwoWayMergePatch([]byte(kubectl.JSON(before)), []byte(kubectl.JSON(after)), before)
	patch := fields{}
	_ = json.Unmarshal(plain(encoded), &patch)
	delete(patch, "status")
	return patch
}

// plain drops the directives that only restate the order of lists and which keys stay.
func plain(value json.RawMessage) json.RawMessage {
	var object fields
	var list []json.RawMessage
	switch {
	case bytes.HasPrefix(value, []byte("{")) && json.Unmarshal(value, &object) == nil:
		maps.DeleteFunc(object, func(key string, _ json.RawMessage) bool {
			return strings.HasPrefix(key, "$setElementOrder/") || key == "$retainKeys"
		})
		for key := range object {
			object[key] = plain(object[key])
		}
		return json.RawMessage(kubectl.JSON(object))
	case bytes.HasPrefix(value, []byte("[")) && json.Unmarshal(value, &list) == nil:
		for i := range list {
			list[i] = plain(list[i])
		}
		return json.RawMessage(kubectl.JSON(list))
	}
	return value
}

// check makes sure that the patch brings about the very object that is replayed, and that the API server would take it.
func (e *edit) check() error {
	ref := snapshot.RefOf(e.before)
	e.patch = diff(e.before, e.after)
	patched, err := strategicpatch.StrategicMergePatch([]byte(kubectl.JSON(e.before)), []byte(kubectl.JSON(e.patch)), e.before)
	result := snapshot.ResourceOf(e.before).New()
	if err != nil || json.Unmarshal(patched, result) != nil || (!equality.Semantic.DeepEqual(result, e.after) && len(diff(result, e.after)) > 0) {
		return fmt.Errorf("no patch makes that change to %s", ref)
	}
	if equality.Semantic.DeepEqual(e.before, e.after) {
		return fmt.Errorf("that changes nothing in %s", ref)
	}
	if errs := validate.Create(e.after); len(errs) > 0 {
		// An object from an older cluster may be invalid by today's rules as it is.
		known := validate.Create(e.before)
		for _, err := range errs {
			if !slices.ContainsFunc(known, func(old *field.Error) bool { return old.Field == err.Field && old.Type == err.Type }) {
				return fmt.Errorf("it would make %s invalid: %w", ref, err)
			}
		}
	}
	return nil
}

// document writes the fields as a YAML document about the object.
func document(object kube.Object, body fields) string {
	r, metadata := snapshot.ResourceOf(object), fields{}
	_ = json.Unmarshal(body["metadata"], &metadata)
	if metadata["name"] = json.RawMessage(kubectl.JSON(object.GetName())); object.GetNamespace() != "" && object.GetNamespace() != snapshot.UnknownNamespace {
		metadata["namespace"] = json.RawMessage(kubectl.JSON(object.GetNamespace()))
	}
	body["apiVersion"], body["kind"], body["metadata"] = json.RawMessage(kubectl.JSON(r.APIVersion())), json.RawMessage(kubectl.JSON(r.Name)), json.RawMessage(kubectl.JSON(metadata))
	text, _ := yaml.JSONToYAML([]byte(kubectl.JSON(body)))
	return string(text)
}

// Manifest returns the YAML to merge into the source of each object.
func (p *Plan) Manifest() string {
	var documents []string
	for _, change := range p.Changes {
		created := change.Create
		if change.Sketch != nil {
			created = change.Sketch
		}
		for _, object := range created {
			body, empty := fields{}, snapshot.ResourceOf(object).New()
			encoded, _ := strategicpatch.CreateTwoWayMergePatch([]byte(kubectl.JSON(empty)), []byte(kubectl.JSON(object)), object)
			_ = json.Unmarshal(plain(encoded), &body)
			documents = append(documents, document(object, body))
		}
	}
	for _, e := range p.edits {
		after, patch := e.after, maps.Clone(e.patch)
		if e.restart {
			d := snapshot.Copy(after).(*appsv1.Deployment)
			d.Spec.Template.Annotations, after = e.before.(*appsv1.Deployment).Spec.Template.Annotations, d
			patch = diff(e.before, after)
		}
		// Nodes and owned pods have no source that people edit.
		if ref := snapshot.RefOf(after); ref.Kind != "Node" && (ref.Kind != "Pod" || slices.Contains(p.Workloads, ref)) {
			documents = append(documents, document(after, patch))
		}
	}
	return strings.Join(documents, "---\n")
}
