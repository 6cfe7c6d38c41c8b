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

func encode[T any](value T) json.RawMessage { return json.RawMessage(kubectl.JSON(value)) }

// mergePatch returns the strategic merge patch from one object to the other.
func mergePatch(before, after kube.Object) fields {
	// It fails only for a type without a schema, or for lists that no valid object has. validate notices an empty patch.
	encoded, _ := strategicpatch.CreateTwoWayMergePatch(encode(before), encode(after), before)
	patch := fields{}
	_ = json.Unmarshal(withoutDirectives(encoded), &patch)
	return patch
}

// diff is mergePatch without the status.
func diff(before, after kube.Object) fields {
	patch := mergePatch(before, after)
	delete(patch, "status")
	return patch
}

// withoutDirectives drops the parts of a patch that only restate the order of lists and which keys stay.
func withoutDirectives(value json.RawMessage) json.RawMessage {
	var object fields
	if bytes.HasPrefix(value, []byte("{")) && json.Unmarshal(value, &object) == nil {
		for key := range object {
			if strings.HasPrefix(key, "$setElementOrder/") || key == "$retainKeys" {
				delete(object, key)
			} else {
				object[key] = withoutDirectives(object[key])
			}
		}
		return encode(object)
	}
	var list []json.RawMessage
	if bytes.HasPrefix(value, []byte("[")) && json.Unmarshal(value, &list) == nil {
		for i := range list {
			list[i] = withoutDirectives(list[i])
		}
		return encode(list)
	}
	return value
}

// validate makes sure that the patch brings about the very object that is simulated, and that the API server would take it.
func (e *edit) validate() error {
	if !e.patchGivesAfter() {
		return fmt.Errorf("no patch makes that change to %s", e.ref)
	}
	if equality.Semantic.DeepEqual(e.before, e.after) {
		return fmt.Errorf("that changes nothing in %s", e.ref)
	}
	errs := validate.Create(e.after)
	if len(errs) == 0 {
		return nil
	}
	// An object from an older cluster may be invalid by today's rules as it is.
	known := validate.Create(e.before)
	for _, err := range errs {
		if !slices.ContainsFunc(known, func(old *field.Error) bool { return old.Field == err.Field && old.Type == err.Type }) {
			return fmt.Errorf("it would make %s invalid: %w", e.ref, err)
		}
	}
	return nil
}

func (e *edit) patchGivesAfter() bool {
	patched, err := strategicpatch.StrategicMergePatch(encode(e.before), encode(e.patch), e.before)
	if err != nil {
		return false
	}
	result := snapshot.ResourceOf(e.before).New()
	if err := json.Unmarshal(patched, result); err != nil {
		return false
	}
	// The two may still differ in their status, which no patch sets.
	return equality.Semantic.DeepEqual(result, e.after) || len(diff(result, e.after)) == 0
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
			documents = append(documents, document(object, mergePatch(snapshot.ResourceOf(object).New(), object)))
		}
	}
	for _, e := range p.edits {
		if p.hasSource(e.ref) {
			documents = append(documents, document(e.after, e.sourcePatch()))
		}
	}
	return strings.Join(documents, "---\n")
}

// sourcePatch returns a copy of the patch, without the annotation that only restarts a Deployment once.
func (e *edit) sourcePatch() fields {
	if !e.restart {
		return maps.Clone(e.patch)
	}
	after := snapshot.Copy(e.after).(*appsv1.Deployment)
	after.Spec.Template.Annotations = e.before.(*appsv1.Deployment).Spec.Template.Annotations
	return diff(e.before, after)
}

// document adds the object's kind and name to the fields, and writes them as YAML.
func document(object kube.Object, body fields) string {
	metadata := fields{}
	_ = json.Unmarshal(body["metadata"], &metadata)
	metadata["name"] = encode(object.GetName())
	if namespace := object.GetNamespace(); namespace != "" && namespace != snapshot.UnknownNamespace {
		metadata["namespace"] = encode(namespace)
	}
	resource := snapshot.ResourceOf(object)
	body["apiVersion"] = encode(resource.APIVersion())
	body["kind"] = encode(resource.Name)
	body["metadata"] = encode(metadata)
	text, _ := yaml.JSONToYAML(encode(body))
	return string(text)
}
