package live

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apitypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	kubectlutil "k8s.io/kubectl/pkg/util"
)

// Manifest is an object that is about to be applied.
type Manifest struct {
	JSON []byte
	// Namespace is ignored for a kind that has none.
	Namespace string
	// Helm is true if Helm applies it, which does not copy it into an annotation as kubectl does.
	Helm bool
	// Anew is true if it is created whether or not one of that name exists, as a hook is.
	Anew bool
}

// Applied is what a dry run has found out besides the answer.
type Applied struct {
	ClusterScoped bool
	// SpecChanges is true if the object is new, or would get a new generation.
	SpecChanges bool
}

// ErrUnknownKind is a kind, or a version of one, that the cluster does not have.
var ErrUnknownKind = errors.New("the cluster does not serve that kind")

// TryApply makes the requests of kubectl apply --dry-run=server. A server-side apply would not do: under
// another manager's name it keeps the fields that the manifest has dropped, and so refuses valid changes.
func (c *Cluster) TryApply(ctx context.Context, m Manifest) (Applied, error) {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(m.JSON); err != nil {
		return Applied{}, errors.New("the manifest cannot be decoded")
	}
	resource, err := c.resourceFor(ctx, object.GroupVersionKind())
	if err != nil {
		return Applied{}, err
	}
	a := &apply{Cluster: c, resource: resource.Name, object: object, byKubectl: !m.Helm && !m.Anew}
	object.SetNamespace(m.Namespace)
	if !resource.Namespaced {
		object.SetNamespace("")
	}
	applied := Applied{ClusterScoped: !resource.Namespaced, SpecChanges: true}
	// The server words what is wrong with a name that cannot stand in a URL.
	if m.Anew || object.GetName() == "" || len(rest.IsValidPathSegmentName(object.GetName())) > 0 {
		return applied, a.create(ctx)
	}
	switch current, err := a.get(ctx); {
	case apierrors.IsNotFound(err):
		return applied, a.create(ctx)
	case err != nil:
		return applied, unanswered(err)
	default:
		applied.SpecChanges, err = a.update(ctx, current)
		return applied, err
	}
}

func (c *Cluster) resourceFor(ctx context.Context, kind schema.GroupVersionKind) (metav1.APIResource, error) {
	if len(rest.IsValidPathSegmentName(kind.Group))+len(rest.IsValidPathSegmentName(kind.Version)) > 0 {
		return metav1.APIResource{}, ErrUnknownKind
	}
	resources, err := c.resourcesOf(ctx, kind.GroupVersion())
	if err != nil && !apierrors.IsNotFound(err) {
		return metav1.APIResource{}, unanswered(err)
	}
	for _, r := range resources {
		if r.Kind == kind.Kind && !strings.Contains(r.Name, "/") {
			return r, nil
		}
	}
	// Every API server has the core group. Where that is not found either, a proxy or a wrong path is answering.
	if _, err := c.resourcesOf(ctx, schema.GroupVersion{Version: "v1"}); err != nil {
		return metav1.APIResource{}, unanswered(err)
	}
	return metav1.APIResource{}, ErrUnknownKind
}

// apply is the dry run of one object.
type apply struct {
	*Cluster
	resource  string
	object    *unstructured.Unstructured
	byKubectl bool
}

func (a *apply) at(request *rest.Request) *rest.Request {
	kind, namespace := a.object.GroupVersionKind(), a.object.GetNamespace()
	return request.AbsPath(prefix(kind.Group, kind.Version)).NamespaceIfScoped(namespace, namespace != "").Resource(a.resource)
}

func (a *apply) get(ctx context.Context) (*unstructured.Unstructured, error) {
	content, err := a.at(a.client.Get()).Name(a.object.GetName()).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx).Raw()
	if err != nil {
		return nil, err
	}
	current := &unstructured.Unstructured{}
	if current.UnmarshalJSON(content) != nil {
		return nil, errNotKubernetes
	}
	return current, nil
}

// send makes a strict dry run. current is the object in the cluster, or nil.
func (a *apply) send(ctx context.Context, request *rest.Request, body []byte, current *unstructured.Unstructured) ([]byte, error) {
	return dryRun(ctx, a.at(request).Param("fieldValidation", metav1.FieldValidationStrict), body, a.object, current)
}

// sendWhole creates the object, or replaces the current one with it.
func (a *apply) sendWhole(ctx context.Context, request *rest.Request, current *unstructured.Unstructured) error {
	object := a.object.DeepCopy()
	object.SetResourceVersion("")
	if current != nil {
		object.SetResourceVersion(current.GetResourceVersion())
	}
	if a.byKubectl {
		if err := kubectlutil.CreateApplyAnnotation(object, unstructured.UnstructuredJSONScheme); err != nil {
			return errAnnotations
		}
	}
	dropNulls(object.Object)
	body, err := object.MarshalJSON()
	if err == nil {
		_, err = a.send(ctx, request.SetHeader("Content-Type", runtime.ContentTypeJSON), body, current)
	}
	return err
}

var errAnnotations = errors.New("its annotations cannot be read")

func (a *apply) create(ctx context.Context) error {
	err := a.sendWhole(ctx, a.client.Post(), nil)
	// The name is the last thing to be tested.
	if refusedAs(err, metav1.StatusReasonAlreadyExists) {
		return nil
	}
	return err
}

func (a *apply) update(ctx context.Context, current *unstructured.Unstructured) (specChanges bool, err error) {
	a.byKubectl = a.byKubectl && !managedElsewhere(current)
	patchType, patch, err := a.patchFor(current)
	if err != nil {
		// The error quotes the objects. What keeps a patch from being made, such as a port without a number, is invalid as a whole object too.
		return true, cmp.Or(a.replace(ctx, current), errors.New("it cannot be merged with the object in the cluster"))
	}
	if string(patch) == "{}" {
		return false, nil
	}
	answer, err := a.send(ctx, a.client.Patch(patchType).Name(current.GetName()), patch, current)
	// Helm and server-side apply also remove the fields that they set before, which this patch cannot know.
	if refusedAs(err, metav1.StatusReasonInvalid) && !a.byKubectl && a.replace(ctx, current) == nil {
		return true, nil
	}
	var patched metav1.PartialObjectMetadata
	return json.Unmarshal(answer, &patched) != nil || patched.Generation != current.GetGeneration(), err
}

func (a *apply) replace(ctx context.Context, current *unstructured.Unstructured) error {
	return a.sendWhole(ctx, a.client.Put().Name(current.GetName()), current)
}

// patchFor computes kubectl's three-way patch from the manifest that it last applied, this one, and the object in the cluster.
func (a *apply) patchFor(current *unstructured.Unstructured) (apitypes.PatchType, []byte, error) {
	original, originalErr := kubectlutil.GetOriginalConfiguration(current)
	modified, modifiedErr := kubectlutil.GetModifiedConfiguration(a.object.DeepCopy(), a.byKubectl, unstructured.UnstructuredJSONScheme)
	present, presentErr := current.MarshalJSON()
	if err := errors.Join(originalErr, modifiedErr, presentErr); err != nil {
		return "", nil, err
	}
	typed, err := scheme.Scheme.New(a.object.GroupVersionKind())
	if err != nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, present)
		return apitypes.MergePatchType, patch, err
	}
	mergeKeys, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return "", nil, fmt.Errorf("reading the merge keys of %T: %w", typed, err)
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, modified, present, mergeKeys, true)
	return apitypes.StrategicMergePatchType, patch, err
}

// managedElsewhere is true of an object that Helm or a server-side apply maintains, and kubectl apply does not.
func managedElsewhere(object *unstructured.Unstructured) bool {
	annotations := object.GetAnnotations()
	if annotations[corev1.LastAppliedConfigAnnotation] != "" {
		return false
	}
	return annotations["meta.helm.sh/release-name"] != "" || slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
	})
}

// dropNulls removes the fields that are null, as kubectl apply does when it creates an object.
func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, field any) bool { return field == nil })
		for _, field := range value {
			dropNulls(field)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}
