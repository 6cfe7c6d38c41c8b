package message

import "strings"

const (
	checkControllerManager = "check that kube-controller-manager is running, and that no webhook rejects its update of the object"
	findPendingPVC         = "find the Pending PVC whose dataSource names it, and read that PVC's events"
	readSnapshotLog        = "read the snapshot controller's log"
)

// CRDCleanup is the finalizer that keeps a CustomResourceDefinition until its instances are gone.
const CRDCleanup = "customresourcecleanup.apiextensions.k8s.io"

// Protects is the sign of a finalizer that guards data or other objects, and so is never to be removed by hand.
const Protects Sign = "protects"

var finalizers = newTable(
	row{pattern: `^batch\.kubernetes\.io/job-tracking$`,
		means:  "the Job controller removes it once it has counted the pod, and some releases miss the pods of a deleted Job",
		remedy: checkControllerManager},
	row{pattern: `^kubernetes\.io/pvc-protection$`,
		sign:   Protects,
		means:  "kube-controller-manager removes it once no pod refers to the PVC",
		remedy: "find the pods that refer to it, finished ones too; if there are none, " + checkControllerManager},
	row{pattern: `^kubernetes\.io/pv-protection$`,
		sign:   Protects,
		means:  "kube-controller-manager removes it once the PV is not bound to a PVC",
		remedy: "see whether a PVC is still bound to it; if none is, " + checkControllerManager},
	row{pattern: `^kubernetes\.io/vac-protection$`,
		sign:   Protects,
		means:  "kube-controller-manager removes it once no PVC or PV uses the VolumeAttributesClass",
		remedy: "find the PVCs and PVs whose volumeAttributesClassName names it"},
	row{pattern: `^resource\.kubernetes\.io/delete-protection$`,
		sign:   Protects,
		means:  "kube-controller-manager removes it once no pod uses the ResourceClaim and its devices are released",
		remedy: "find the pods in its status.reservedFor; if there are none, " + checkControllerManager},
	row{pattern: `^networking\.k8s\.io/service-cidr-finalizer$`,
		sign:   Protects,
		means:  "kube-controller-manager removes it once no Service depends on the range",
		remedy: "find the Services whose cluster IPs are in the range"},
	row{pattern: `^customresourcecleanup\.apiextensions\.k8s\.io$`,
		sign:   Protects,
		means:  "the API server removes it once all instances are gone",
		remedy: "list the instances that are left"},
	row{pattern: `^foregroundDeletion$`,
		sign:   Protects,
		means:  "the garbage collector removes it once everything that the object owns is gone",
		remedy: "find which of its dependents is not deleted; if none is left, " + checkControllerManager},
	row{pattern: `^orphan$`,
		sign:   Protects,
		means:  "the garbage collector removes it once it has released the object's dependents",
		remedy: checkControllerManager},
	row{pattern: `^service\.kubernetes\.io/load-balancer-cleanup$`,
		means:  "the cloud controller removes it once the load balancer is deleted",
		remedy: "read the Service's events and the cloud controller's log"},
	row{pattern: `^external-attacher/(?P<driver>.+)`,
		means:  "CSI driver $driver removes it once the volume is detached",
		remedy: "read the log of that driver's controller pod"},

	row{pattern: `^provisioner\.storage\.kubernetes\.io/cloning-protection$`,
		sign:   Protects,
		means:  "the CSI provisioner removes it once no PVC is being cloned from this one",
		remedy: findPendingPVC},
	row{pattern: `^(?:snapshot|provisioner)\.storage\.kubernetes\.io/volumesnapshot-as-source-protection$`,
		sign:   Protects,
		means:  "it is removed once no PVC is being restored from the snapshot",
		remedy: findPendingPVC},
	row{pattern: `^snapshot\.storage\.kubernetes\.io/pvc-as-source-protection$`,
		sign:   Protects,
		means:  "the snapshot controller removes it once the snapshot that is being taken of it is done",
		remedy: "look for a VolumeSnapshot that is not ready, and " + readSnapshotLog},
	row{pattern: `^snapshot\.storage\.kubernetes\.io/volumesnapshot-bound-protection$`,
		sign:   Protects,
		means:  "the snapshot controller removes it once the VolumeSnapshotContent is deleted",
		remedy: "read the events of its VolumeSnapshotContent, and " + readSnapshotLog},
	row{pattern: `^snapshot\.storage\.kubernetes\.io/volumesnapshotcontent-bound-protection$`,
		sign:   Protects,
		means:  "the CSI snapshotter removes it once its VolumeSnapshot is being deleted and its deletionPolicy has been carried out",
		remedy: "see whether its VolumeSnapshot still exists, and read the log of the driver's csi-snapshotter container"},
	row{pattern: `^snapshot\.storage\.kubernetes\.io/volumesnapshot-in-group-protection$`,
		sign:   Protects,
		means:  "the snapshot controller removes it once its VolumeGroupSnapshot is deleted",
		remedy: "find the VolumeGroupSnapshot that it belongs to"},
	row{pattern: `^(?:group)?snapshot\.storage\.kubernetes\.io/`,
		sign:   Protects,
		means:  "the snapshot controller removes it once nothing depends on the object",
		remedy: readSnapshotLog},
)

// Finalizer says who removes one of Kubernetes' own finalizers, and when. It is false for any other.
func Finalizer(name string) (Fact, bool) { return finalizers.find(name) }

// APIService returns the name under which a group/version is registered.
func APIService(groupVersion string) string {
	group, version, _ := strings.Cut(groupVersion, "/")
	return version + "." + group
}
