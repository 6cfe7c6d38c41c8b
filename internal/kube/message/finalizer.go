package message

import "strings"

const checkControllerManager = "check that kube-controller-manager runs, and that no webhook refuses its update of the object"

// CRDCleanup is the finalizer that keeps a CustomResourceDefinition until its instances are gone.
const CRDCleanup = "customresourcecleanup.apiextensions.k8s.io"

// Protects is the sign of a finalizer that guards data or other objects, and so is never to be removed by hand.
const Protects Sign = "protects"

var finalizers = newTable(
	row{`^batch\.kubernetes\.io/job-tracking$`, "", "", "the Job controller removes it once it has counted the pod, and some releases miss the pods of a deleted Job", checkControllerManager},
	row{`^kubernetes\.io/pvc-protection$`, "", Protects, "kube-controller-manager removes it once no pod refers to the claim", "find the pods that refer to it, finished ones too; if there are none, " + checkControllerManager},
	row{`^kubernetes\.io/pv-protection$`, "", Protects, "kube-controller-manager removes it once the volume is not bound to a claim", "see whether a PVC is still bound to it; if none is, " + checkControllerManager},
	row{`^customresourcecleanup\.apiextensions\.k8s\.io$`, "", Protects, "the API server removes it once all instances are gone", "list the instances that are left"},
	row{`^foregroundDeletion$`, "", Protects, "the garbage collector removes it once everything that the object owns is gone", "find which of its dependents does not go; if none is left, " + checkControllerManager},
	row{`^orphan$`, "", Protects, "the garbage collector removes it once it has released the object's dependents", checkControllerManager},
	row{`^service\.kubernetes\.io/load-balancer-cleanup$`, "", "", "the cloud controller removes it once the load balancer is deleted", "read the Service's events and the cloud controller's log"},
	row{`^external-attacher/(?P<driver>.+)`, "", "", "CSI driver $driver removes it once the volume is detached", "read the log of that driver's controller pod"},
	row{`^snapshot\.storage\.kubernetes\.io/`, "", Protects, "the snapshot controller removes it once the snapshot that is being taken of it is done", "look for a VolumeSnapshot that is not ready, and read the snapshot controller's log"},
)

// Finalizer says who removes one of Kubernetes' own finalizers, and when. It is false for any other.
func Finalizer(name string) (Fact, bool) {
	var fact Fact
	position := finalizers.read(name, &fact)
	return fact, position >= 0
}

// APIService returns the name under which a group/version is registered.
func APIService(groupVersion string) string {
	group, version, _ := strings.Cut(groupVersion, "/")
	return version + "." + group
}
