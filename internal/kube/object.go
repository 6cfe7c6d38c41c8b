package kube

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// Object is any API object.
type Object interface {
	metav1.Object
	runtime.Object
}

// NodeRef names a node.
func NodeRef(name string) finding.Ref { return finding.Ref{Kind: "Node", Name: name} }

// PVCRef names a PersistentVolumeClaim.
func PVCRef(namespace, name string) finding.Ref {
	return finding.Ref{Kind: "PersistentVolumeClaim", Namespace: namespace, Name: name}
}

// Names returns the objects' names.
func Names[T Object](objects []T) []string {
	names := make([]string, len(objects))
	for i, o := range objects {
		names[i] = o.GetName()
	}
	return names
}

// ControllerOf names the object's controller, if it has one.
func ControllerOf(object Object) (controller finding.Ref, found bool) {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return finding.Ref{}, false
	}
	return finding.Ref{Kind: owner.Kind, Namespace: object.GetNamespace(), Name: owner.Name}, true
}
