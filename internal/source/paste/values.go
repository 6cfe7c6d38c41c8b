package paste

import (
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	volumeutil "k8s.io/kubernetes/pkg/apis/storage/util"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// This file reads the values that tables and descriptions print alike.

// pairs reads labels that are written key=value.
func pairs(texts []string) map[string]string {
	labels := map[string]string{}
	for _, text := range texts {
		if key, value, found := strings.Cut(text, "="); found {
			labels[key] = value
		}
	}
	if len(labels) == 0 {
		return nil
	}
	return labels
}

// labelList reads "a=b,c=d".
func labelList(text string) map[string]string { return pairs(strings.Split(text, ",")) }

func fraction(text string) (part, whole int32) {
	a, b, _ := strings.Cut(phrase.FirstWord(text), "/")
	return number(a), number(b)
}

func setQuantity(list *corev1.ResourceList, name, text string) {
	// An exponent can make parsing take very long, and kubectl prints none.
	if len(text) > 30 || strings.Contains(strings.TrimRight(text, "Ei"), "E") || strings.Contains(text, "e") {
		return
	}
	if q, err := resource.ParseQuantity(text); err == nil {
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		(*list)[corev1.ResourceName(name)] = q
	}
}

var accessModesByAbbreviation = map[string]corev1.PersistentVolumeAccessMode{
	"RWO": corev1.ReadWriteOnce, "ROX": corev1.ReadOnlyMany, "RWX": corev1.ReadWriteMany, "RWOP": corev1.ReadWriteOncePod,
}

func accessModes(text string) (modes []corev1.PersistentVolumeAccessMode) {
	for word := range strings.SplitSeq(text, ",") {
		if mode, known := accessModesByAbbreviation[strings.TrimSpace(word)]; known {
			modes = append(modes, mode)
		}
	}
	return modes
}

// unlessEmpty returns nil for a value that was not printed.
func unlessEmpty[T ~string](text string) *T {
	if text == "" {
		return nil
	}
	return new(T(text))
}

// optionalNumber returns nil for a number that was not printed.
func optionalNumber(text string) *int32 {
	if text == "" {
		return nil
	}
	return new(number(text))
}

func setRoles(node *corev1.Node, roles string) {
	for role := range strings.SplitSeq(roles, ",") {
		if role == "master" || role == "control-plane" {
			metav1.SetMetaDataLabel(&node.ObjectMeta, "node-role.kubernetes.io/"+role, "")
		}
	}
}

var terminating = pattern(`^Terminating(?: \((?:lasts (\S+)|since (.*)|expires .*)\))?`)

// setTerminating marks the object as deleted if its status says so. The time is zero if that is not given.
func setTerminating(object kube.Object, status string) bool {
	m := terminating().FindStringSubmatch(status)
	if m != nil {
		object.SetDeletionTimestamp(ptr.To(ago(m[1] + m[2])))
	}
	return m != nil
}

// printedVolume is what kubectl prints of a PVC or a PV.
type printedVolume struct {
	// boundTo is a PVC's volume, or a PV's claim as namespace/name.
	status, boundTo, class, capacity, accessModes, volumeMode string
}

func (v printedVolume) fillPVC(pvc *corev1.PersistentVolumeClaim) {
	pvc.Spec.VolumeName = v.boundTo
	pvc.Spec.AccessModes = accessModes(v.accessModes)
	pvc.Spec.StorageClassName = unlessEmpty[string](v.class)
	pvc.Spec.VolumeMode = unlessEmpty[corev1.PersistentVolumeMode](v.volumeMode)
	pvc.Status.Phase = corev1.PersistentVolumeClaimPhase(v.status)
	setQuantity(&pvc.Status.Capacity, "storage", v.capacity)
	// Terminating is printed in place of the phase.
	if setTerminating(pvc, v.status) {
		pvc.Status.Phase = corev1.ClaimBound
		if len(pvc.Finalizers) == 0 {
			pvc.Finalizers = []string{"kubernetes.io/pvc-protection"}
		}
	}
	if pvc.Status.Phase == corev1.ClaimBound {
		metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, volumehelpers.AnnBindCompleted, "yes")
	}
}

func (v printedVolume) fillPV(pv *corev1.PersistentVolume) {
	pv.Spec.StorageClassName = v.class
	pv.Spec.AccessModes = accessModes(v.accessModes)
	pv.Spec.VolumeMode = unlessEmpty[corev1.PersistentVolumeMode](v.volumeMode)
	setQuantity(&pv.Spec.Capacity, "storage", v.capacity)
	if namespace, name, bound := strings.Cut(v.boundTo, "/"); bound {
		pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: namespace, Name: name}
	}
	pv.Status.Phase = corev1.PersistentVolumePhase(v.status)
	setTerminating(pv, v.status)
}

func fillStorageClass(class *storagev1.StorageClass, provisioner, bindingMode string, isDefault bool) {
	class.Provisioner = provisioner
	class.VolumeBindingMode = unlessEmpty[storagev1.VolumeBindingMode](bindingMode)
	if isDefault {
		metav1.SetMetaDataAnnotation(&class.ObjectMeta, volumeutil.IsDefaultStorageClassAnnotation, "true")
	}
}

func fillPDB(pdb *policyv1.PodDisruptionBudget, minAvailable, maxUnavailable, allowed string) {
	bound := func(text string) *intstr.IntOrString {
		if text == "N/A" || !pdbCell().MatchString(text) {
			return nil
		}
		return new(intstr.Parse(text))
	}
	pdb.Spec.MinAvailable = bound(minAvailable)
	pdb.Spec.MaxUnavailable = bound(maxUnavailable)
	pdb.Status.DisruptionsAllowed = number(allowed)
}

func setEndpoints(slice *discoveryv1.EndpointSlice, service, addresses string) {
	metav1.SetMetaDataLabel(&slice.ObjectMeta, discoveryv1.LabelServiceName, service)
	for address := range strings.SplitSeq(phrase.FirstWord(addresses), ",") {
		if address != "" && address != "<none>" {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address}})
		}
	}
}

func endJob(job *batchv1.Job, how batchv1.JobConditionType, reason string, at metav1.Time) {
	job.Status.Conditions = []batchv1.JobCondition{{Type: how, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: at}}
}
