package paste

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	volumeutil "k8s.io/kubernetes/pkg/apis/storage/util"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// fromRow makes the object that a row shows. It returns nil for a kind that no rule reads.
func fromRow(kind string, row cells) *parsedObject {
	if kind == "Endpoints" {
		kind = "EndpointSlice"
	}
	resource := snapshot.ResourceFor("", kind)
	if resource == nil || row["NAME"] == "" {
		return nil
	}
	name, isDefault := strings.CutSuffix(row["NAME"], " (default)")
	s := &parsedObject{object: resource.New(), form: tableRow, unknown: snapshot.Everything &^ snapshot.Status}
	s.object.SetName(name)
	s.object.SetCreationTimestamp(ago(row["AGE"]))
	if resource.Namespaced {
		s.object.SetNamespace(row["NAMESPACE"])
	}
	if row["LABELS"] != "" {
		s.object.SetLabels(pairs(strings.Split(row["LABELS"], ",")))
		s.unknown &^= snapshot.Labels
	}
	switch o := s.object.(type) {
	case *corev1.Pod:
		podFromRow(s, o, row)
	case *corev1.Node:
		nodeFromRow(o, row)
	case *corev1.PersistentVolumeClaim:
		claimFromRow(s, o, row)
	case *corev1.PersistentVolume:
		setVolume(o, row["STATUS"], row["CLAIM"], row["STORAGECLASS"], row["CAPACITY"], row["ACCESS MODES"]+row["ACCESSMODES"], row["VOLUMEMODE"])
		if row.has("STORAGECLASS") {
			s.unknown &^= snapshot.StorageClassName
		}
	case *storagev1.StorageClass:
		setClass(o, row["PROVISIONER"], row["VOLUMEBINDINGMODE"], isDefault)
	default:
		if _, isBudget := o.(*policyv1.PodDisruptionBudget); isBudget && !row.has("ALLOWED DISRUPTIONS") {
			s.unknown |= snapshot.Status
		}
		otherFromRow(s.object, row)
		workloadFromRow(s, row)
	}
	return s
}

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

func accessModes(text string) (modes []corev1.PersistentVolumeAccessMode) {
	known := map[string]corev1.PersistentVolumeAccessMode{"RWO": corev1.ReadWriteOnce, "ROX": corev1.ReadOnlyMany, "RWX": corev1.ReadWriteMany, "RWOP": corev1.ReadWriteOncePod}
	for word := range strings.SplitSeq(text, ",") {
		if mode := known[strings.TrimSpace(word)]; mode != "" {
			modes = append(modes, mode)
		}
	}
	return modes
}

func setRoles(node *corev1.Node, roles string) {
	for role := range strings.SplitSeq(roles, ",") {
		if role == "master" || role == "control-plane" {
			metav1.SetMetaDataLabel(&node.ObjectMeta, "node-role.kubernetes.io/"+role, "")
		}
	}
}

func nodeFromRow(node *corev1.Node, row cells) {
	setRoles(node, row["ROLES"])
	status, cordoned := strings.CutSuffix(row["STATUS"], ",SchedulingDisabled")
	node.Spec.Unschedulable = cordoned
	// NotReady stands for both False and Unknown. Other evidence may yet show that the kubelet is alive.
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}
	if status == "Ready" {
		ready.Status = corev1.ConditionTrue
	}
	if status != "" {
		node.Status.Conditions = []corev1.NodeCondition{ready}
	}
}

func claimFromRow(s *parsedObject, claim *corev1.PersistentVolumeClaim, row cells) {
	volume, class := row["VOLUME"], row["STORAGECLASS"]
	// A claim that has a volume shows a capacity, so a lone name is its class.
	if row["CAPACITY"] == "" && class == "" && row["STATUS"] != "Bound" {
		volume, class = "", volume
	}
	if setQuantity(&claim.Spec.Resources.Requests, "storage", row["STORAGE"]); row["STATUS"] == "" {
		s.unknown |= snapshot.Status
		return
	}
	if row.has("STORAGECLASS") {
		s.unknown &^= snapshot.StorageClassName
	}
	setClaim(claim, row["STATUS"], volume, class, row["CAPACITY"], row["ACCESS MODES"]+row["ACCESSMODES"])
}

func setClaim(claim *corev1.PersistentVolumeClaim, status, volume, class, capacity, modes string) {
	claim.Status.Phase, claim.Spec.VolumeName, claim.Spec.AccessModes = corev1.PersistentVolumeClaimPhase(status), volume, accessModes(modes)
	setQuantity(&claim.Status.Capacity, "storage", capacity)
	if class != "" {
		claim.Spec.StorageClassName = &class
	}
	if setTerminating(claim, status) {
		claim.Status.Phase = corev1.ClaimBound
		if len(claim.Finalizers) == 0 {
			claim.Finalizers = []string{"kubernetes.io/pvc-protection"}
		}
	}
	if claim.Status.Phase == corev1.ClaimBound {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volumehelpers.AnnBindCompleted, "yes")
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

func setVolume(volume *corev1.PersistentVolume, status, claim, class, capacity, modes, volumeMode string) {
	volume.Status.Phase, volume.Spec.StorageClassName, volume.Spec.AccessModes = corev1.PersistentVolumePhase(status), class, accessModes(modes)
	setQuantity(&volume.Spec.Capacity, "storage", capacity)
	if namespace, name, bound := strings.Cut(claim, "/"); bound {
		volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: namespace, Name: name}
	}
	if volumeMode != "" {
		volume.Spec.VolumeMode = ptr.To(corev1.PersistentVolumeMode(volumeMode))
	}
	setTerminating(volume, status)
}

func setClass(class *storagev1.StorageClass, provisioner, bindingMode string, isDefault bool) {
	if class.Provisioner = provisioner; bindingMode != "" {
		class.VolumeBindingMode = ptr.To(storagev1.VolumeBindingMode(bindingMode))
	}
	if isDefault {
		metav1.SetMetaDataAnnotation(&class.ObjectMeta, volumeutil.IsDefaultStorageClassAnnotation, "true")
	}
}

func workloadFromRow(s *parsedObject, row cells) {
	ready, desired := fraction(row["READY"])
	if row["DESIRED"] != "" {
		desired = number(row["DESIRED"])
	}
	current, updated := number(row["CURRENT"]), number(row["UP-TO-DATE"])
	switch o := s.object.(type) {
	case *appsv1.Deployment:
		if ready = max(ready, number(row["AVAILABLE"])); !row.has("UP-TO-DATE") {
			updated = ready
		}
		o.Spec.Replicas, o.Status = &desired, appsv1.DeploymentStatus{Replicas: max(current, ready, updated), ReadyReplicas: ready, UpdatedReplicas: updated}
	case *appsv1.ReplicaSet:
		o.Spec.Replicas, o.Status = &desired, appsv1.ReplicaSetStatus{Replicas: current, ReadyReplicas: ready}
	case *corev1.ReplicationController:
		o.Spec.Replicas, o.Status = &desired, corev1.ReplicationControllerStatus{Replicas: current, ReadyReplicas: ready}
	case *appsv1.StatefulSet:
		o.Spec.Replicas, o.Status = &desired, appsv1.StatefulSetStatus{Replicas: max(current, ready), ReadyReplicas: ready}
	case *appsv1.DaemonSet:
		o.Status = appsv1.DaemonSetStatus{DesiredNumberScheduled: desired, CurrentNumberScheduled: current, NumberReady: ready, UpdatedNumberScheduled: updated}
		o.Spec.Template.Spec.NodeSelector = pairs(strings.Split(row["NODE SELECTOR"], ","))
	case *batchv1.Job:
		jobFromRow(o, row)
		return
	case *batchv1.CronJob:
		o.Spec.Schedule, o.Spec.Suspend, o.Status.LastScheduleTime = row["SCHEDULE"], ptr.To(row["SUSPEND"] == "True"), optional(ago(row["LAST SCHEDULE"]))
		return
	default:
		return
	}
	if row["READY"]+row["DESIRED"] == "" {
		s.unknown |= snapshot.Status
	}
}

func jobFromRow(job *batchv1.Job, row cells) {
	done, wanted := fraction(row["COMPLETIONS"])
	job.Spec.Completions, job.Status.Succeeded, job.Spec.Suspend = &wanted, done, ptr.To(row["STATUS"] == "Suspended")
	switch status := row["STATUS"]; {
	case status == "Failed" || status == "FailureTarget":
		endJob(job, batchv1.JobFailed, "", "", metav1.Time{})
	case status == "Complete" || (wanted > 0 && done >= wanted):
		endJob(job, batchv1.JobComplete, "", "", metav1.Time{})
	}
}

func endJob(job *batchv1.Job, how batchv1.JobConditionType, reason, message string, at metav1.Time) {
	job.Status.Conditions = []batchv1.JobCondition{{Type: how, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: at}}
}

var quotaFigure = pattern(`([\w./-]+): (\S+)/([^\s,]+)`)

func setBudget(budget *policyv1.PodDisruptionBudget, minAvailable, maxUnavailable, allowed string) {
	if budgetCell().MatchString(minAvailable) && minAvailable != "N/A" {
		budget.Spec.MinAvailable = ptr.To(intstr.Parse(minAvailable))
	}
	if budgetCell().MatchString(maxUnavailable) && maxUnavailable != "N/A" {
		budget.Spec.MaxUnavailable = ptr.To(intstr.Parse(maxUnavailable))
	}
	budget.Status.DisruptionsAllowed = number(allowed)
}

func setEndpoints(slice *discoveryv1.EndpointSlice, service, addresses string) {
	metav1.SetMetaDataLabel(&slice.ObjectMeta, discoveryv1.LabelServiceName, service)
	for address := range strings.SplitSeq(phrase.FirstWord(addresses), ",") {
		if address != "" && address != "<none>" {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address}})
		}
	}
}

func otherFromRow(object kube.Object, row cells) {
	switch o := object.(type) {
	case *corev1.Namespace:
		o.Status.Phase = corev1.NamespacePhase(row["STATUS"])
		setTerminating(o, row["STATUS"])
	case *corev1.Secret:
		o.Type = corev1.SecretType(row["TYPE"])
	case *corev1.ResourceQuota:
		for _, m := range quotaFigure().FindAllStringSubmatch(row["REQUEST"]+" "+row["LIMIT"], -1) {
			setQuantity(&o.Status.Used, m[1], m[2])
			setQuantity(&o.Status.Hard, m[1], m[3])
		}
	case *corev1.Service:
		o.Spec.Type, o.Spec.Selector = corev1.ServiceType(row["TYPE"]), pairs(strings.Split(row["SELECTOR"], ","))
	case *discoveryv1.EndpointSlice:
		service := o.Name
		if cut := strings.LastIndexByte(service, '-'); row["ADDRESSTYPE"] != "" && cut > 0 {
			service = service[:cut]
		}
		setEndpoints(o, service, row["ENDPOINTS"])
	case *policyv1.PodDisruptionBudget:
		setBudget(o, row["MIN AVAILABLE"], row["MAX UNAVAILABLE"], row["ALLOWED DISRUPTIONS"])
	case *schedulingv1.PriorityClass:
		o.Value, o.GlobalDefault = number(row["VALUE"]), row["GLOBAL-DEFAULT"] == "true"
	case *nodev1.RuntimeClass:
		o.Handler = row["HANDLER"]
	case *storagev1.CSIDriver:
		o.Spec.AttachRequired = ptr.To(row["ATTACHREQUIRED"] != "false")
	case *storagev1.VolumeAttachment:
		o.Spec = storagev1.VolumeAttachmentSpec{Attacher: row["ATTACHER"], NodeName: row["NODE"], Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: ptr.To(row["PV"])}}
		o.Status.Attached = row["ATTACHED"] == "true"
	case *resourcev1.ResourceClaim:
		if strings.Contains(row["STATE"], "allocated") {
			o.Status.Allocation = &resourcev1.AllocationResult{}
		}
	}
}
