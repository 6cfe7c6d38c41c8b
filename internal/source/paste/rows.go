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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// objectFromRow makes the object that a row shows. It returns nil for a kind that no rule reads.
func objectFromRow(kind, name string, row cells) *parsedObject {
	if kind == "Endpoints" {
		kind = "EndpointSlice"
	}
	resource := snapshot.ResourceFor("", kind)
	if resource == nil || name == "" {
		return nil
	}
	name, isDefault := strings.CutSuffix(name, " (default)")
	p := &parsedObject{object: resource.New(), form: tableRow, unknown: snapshot.Everything &^ snapshot.Status}
	p.object.SetName(name)
	p.object.SetCreationTimestamp(ago(row["AGE"]))
	if resource.Namespaced {
		p.object.SetNamespace(row["NAMESPACE"])
	}
	if row["LABELS"] != "" {
		p.object.SetLabels(labelList(row["LABELS"]))
		p.show(snapshot.Labels)
	}

	switch o := p.object.(type) {
	case *corev1.Pod:
		podFromRow(p, o, row)
	case *corev1.Node:
		nodeFromRow(o, row)
	case *corev1.PersistentVolumeClaim:
		pvcFromRow(p, o, row)
	case *corev1.PersistentVolume:
		v := volumeOfRow(row, "CLAIM")
		v.volumeMode = row["VOLUMEMODE"]
		v.fillPV(o)
		p.showIf(row.has("STORAGECLASS"), snapshot.StorageClassName)
	case *storagev1.StorageClass:
		fillStorageClass(o, row["PROVISIONER"], row["VOLUMEBINDINGMODE"], isDefault)
	case *policyv1.PodDisruptionBudget:
		fillPDB(o, row["MIN AVAILABLE"], row["MAX UNAVAILABLE"], row["ALLOWED DISRUPTIONS"])
		if !row.has("ALLOWED DISRUPTIONS") {
			p.unknown |= snapshot.Status
		}
	case *appsv1.Deployment, *appsv1.ReplicaSet, *corev1.ReplicationController, *appsv1.StatefulSet, *appsv1.DaemonSet:
		replicasFromRow(p, row)
	case *batchv1.Job:
		jobFromRow(o, row)
	default:
		otherFromRow(o, row)
	}
	return p
}

func nodeFromRow(node *corev1.Node, row cells) {
	setRoles(node, row["ROLES"])
	status, cordoned := strings.CutSuffix(row["STATUS"], ",SchedulingDisabled")
	node.Spec.Unschedulable = cordoned
	if status == "" {
		return
	}
	// NotReady stands for both False and Unknown. Other evidence may yet show that the kubelet is alive.
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}
	if status == "Ready" {
		ready.Status = corev1.ConditionTrue
	}
	node.Status.Conditions = []corev1.NodeCondition{ready}
}

func volumeOfRow(row cells, boundColumn string) printedVolume {
	return printedVolume{
		status:      row["STATUS"],
		boundTo:     row[boundColumn],
		class:       row["STORAGECLASS"],
		capacity:    row["CAPACITY"],
		accessModes: row["ACCESS MODES"] + row["ACCESSMODES"],
	}
}

func pvcFromRow(p *parsedObject, pvc *corev1.PersistentVolumeClaim, row cells) {
	setQuantity(&pvc.Spec.Resources.Requests, "storage", row["STORAGE"])
	if row["STATUS"] == "" {
		p.unknown |= snapshot.Status
		return
	}
	v := volumeOfRow(row, "VOLUME")
	// A PVC that has a volume shows a capacity, so a single name is its class.
	if v.capacity == "" && v.class == "" && v.status != "Bound" {
		v.class = v.boundTo
		v.boundTo = ""
	}
	v.fillPVC(pvc)
	p.showIf(row.has("STORAGECLASS"), snapshot.StorageClassName)
}

func replicasFromRow(p *parsedObject, row cells) {
	if row["READY"] == "" && row["DESIRED"] == "" {
		p.unknown |= snapshot.Status
	}
	ready, desired := fraction(row["READY"])
	if row["DESIRED"] != "" {
		desired = number(row["DESIRED"])
	}
	current := number(row["CURRENT"])
	updated := number(row["UP-TO-DATE"])
	switch o := p.object.(type) {
	case *appsv1.Deployment:
		ready = max(ready, number(row["AVAILABLE"]))
		if !row.has("UP-TO-DATE") {
			updated = ready
		}
		o.Spec.Replicas = &desired
		o.Status = appsv1.DeploymentStatus{Replicas: max(current, ready, updated), ReadyReplicas: ready, UpdatedReplicas: updated}
	case *appsv1.ReplicaSet:
		o.Spec.Replicas = &desired
		o.Status = appsv1.ReplicaSetStatus{Replicas: current, ReadyReplicas: ready}
	case *corev1.ReplicationController:
		o.Spec.Replicas = &desired
		o.Status = corev1.ReplicationControllerStatus{Replicas: current, ReadyReplicas: ready}
	case *appsv1.StatefulSet:
		o.Spec.Replicas = &desired
		o.Status = appsv1.StatefulSetStatus{Replicas: max(current, ready), ReadyReplicas: ready}
	case *appsv1.DaemonSet:
		o.Spec.Template.Spec.NodeSelector = labelList(row["NODE SELECTOR"])
		o.Status = appsv1.DaemonSetStatus{
			DesiredNumberScheduled: desired, CurrentNumberScheduled: current, NumberReady: ready, UpdatedNumberScheduled: updated,
		}
	}
}

func jobFromRow(job *batchv1.Job, row cells) {
	status := row["STATUS"]
	done, wanted := fraction(row["COMPLETIONS"])
	job.Spec.Completions = &wanted
	job.Spec.Suspend = new(status == "Suspended")
	job.Status.Succeeded = done
	switch {
	case status == "Failed", status == "FailureTarget":
		endJob(job, batchv1.JobFailed, "", metav1.Time{})
	case status == "Complete", wanted > 0 && done >= wanted:
		endJob(job, batchv1.JobComplete, "", metav1.Time{})
	}
}

var quotaFigure = pattern(`([\w./-]+): (\S+)/([^\s,]+)`)

func otherFromRow(object kube.Object, row cells) {
	switch o := object.(type) {
	case *batchv1.CronJob:
		o.Spec.Schedule = row["SCHEDULE"]
		o.Spec.Suspend = new(row["SUSPEND"] == "True")
		o.Status.LastScheduleTime = optional(ago(row["LAST SCHEDULE"]))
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
		o.Spec.Type = corev1.ServiceType(row["TYPE"])
		o.Spec.Selector = labelList(row["SELECTOR"])
	case *discoveryv1.EndpointSlice:
		// An Endpoints object has its Service's name, and an EndpointSlice adds a suffix.
		service := o.Name
		if cut := strings.LastIndexByte(service, '-'); row["ADDRESSTYPE"] != "" && cut > 0 {
			service = service[:cut]
		}
		setEndpoints(o, service, row["ENDPOINTS"])
	case *schedulingv1.PriorityClass:
		o.Value = number(row["VALUE"])
		o.GlobalDefault = row["GLOBAL-DEFAULT"] == "true"
	case *nodev1.RuntimeClass:
		o.Handler = row["HANDLER"]
	case *storagev1.CSIDriver:
		o.Spec.AttachRequired = new(row["ATTACHREQUIRED"] != "false")
	case *storagev1.VolumeAttachment:
		o.Spec.Attacher = row["ATTACHER"]
		o.Spec.NodeName = row["NODE"]
		o.Spec.Source.PersistentVolumeName = new(row["PV"])
		o.Status.Attached = row["ATTACHED"] == "true"
	case *resourcev1.ResourceClaim:
		if strings.Contains(row["STATE"], "allocated") {
			o.Status.Allocation = &resourcev1.AllocationResult{}
		}
	}
}
