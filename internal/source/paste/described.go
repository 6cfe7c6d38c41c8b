package paste

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// objects makes the objects that a description shows, the described one first. There are none if its kind is not known.
func (d *description) objects() []*parsedObject {
	if s := d.addOnObject(); s != nil {
		return []*parsedObject{s}
	}
	kind := d.kind()
	// A cut may have taken the addresses.
	if kind == "Endpoints" && d.top.has("Name", "Events") && !d.cut && !d.command.narrowed {
		return d.endpoints(cmp.Or(d.top.get("Name"), d.command.nameOf(kind)), "Addresses")
	}
	var object kube.Object = &kube.Custom{TypeMeta: metav1.TypeMeta{APIVersion: d.top.get("API Version"), Kind: kind}}
	namespaced := d.top.get("Namespace") != ""
	if resource := snapshot.ResourceFor("", kind); resource != nil && !d.top.has("API Version") {
		object, namespaced = resource.New(), resource.Namespaced
	} else if kind == "" || kind[0] > 'Z' {
		return nil
	}
	s := &parsedObject{object: object, form: describeOutput, unknown: snapshot.Everything, place: d.place, events: d.events}
	if object.SetName(phrase.Or(d.top.get("Name"), d.command.nameOf(kind))); namespaced {
		object.SetNamespace(d.top.get("Namespace"))
	}
	d.metadata(s)
	others := []*parsedObject{s}
	switch o := object.(type) {
	case *corev1.Pod:
		d.pod(s, o)
	case *corev1.Node:
		d.node(s, o)
	case *corev1.PersistentVolumeClaim:
		d.pvc(s, o)
	case *corev1.PersistentVolume:
		d.pv(s, o)
	case *corev1.Namespace:
		others = append(others, d.namespace(s, o)...)
	case *corev1.Service:
		others = append(others, d.service(o)...)
	case *kube.Custom:
		if deleted := date(d.top.get("Deletion Timestamp")); !deleted.IsZero() {
			o.DeletionTimestamp, s.unknown = &deleted, s.unknown&^snapshot.Status
		}
	default:
		if w, isWorkload := kube.WorkloadOf(object); isWorkload {
			d.podSpec(s, &w.Template.Spec)
			w.Template.Labels = pairs(d.template["Labels"].lines())
			d.workload(s)
		} else {
			d.other(s)
		}
	}
	return others
}

var annotationLine = pattern(`^([a-z][\w./-]*)(?:: |=)(\S+)$`)

func (d *description) metadata(s *parsedObject) {
	o := s.object
	o.SetCreationTimestamp(date(d.top.get("CreationTimestamp")))
	if d.top.has("Labels") {
		o.SetLabels(pairs(d.top["Labels"].lines()))
	}
	if d.top.has("Labels") && !d.top.isCut("Labels") {
		s.show(snapshot.Labels)
	}
	annotations := map[string]string{}
	for _, text := range d.top["Annotations"].lines() {
		if m := annotationLine().FindStringSubmatch(text); m != nil {
			annotations[m[1]] = m[2]
		}
	}
	o.SetAnnotations(annotations)
	o.SetFinalizers(strings.Fields(strings.Trim(strings.Join(d.top["Finalizers"].lines(), " "), "[]")))
	if kind, name, owned := strings.Cut(phrase.Or(d.top.get("Controlled By"), d.top.get("Controllers")), "/"); owned {
		snapshot.SetController(o, kind, name)
	}
	if d.top.has("Events") && !d.cut {
		s.show(snapshot.OwnEvents)
	}
}

var counted = pattern(`(\d+) ([A-Za-z]+)`)

// counts reads "3 desired | 1 updated" or "1 Running / 0 Waiting".
func counts(text string) map[string]int32 {
	found := map[string]int32{}
	for _, m := range counted().FindAllStringSubmatch(text, -1) {
		found[m[2]] = number(m[1])
	}
	return found
}

var (
	rollingUpdate = pattern(`(\S+) max unavailable, (\S+) max surge`)
	conditionRow  = pattern(`^(\S+) +(True|False|Unknown|<none>)(?: +((?:\w{3}, \d+ \w{3} \d{4} [\d:]+ [+-]\d{4} *)*)(\S*) *(.*))?$`)
	describedDate = pattern(`\w{3}, \d+ \w{3} \d{4} [\d:]+ [+-]\d{4}`)
)

// conditions reads a table of conditions. Of two times in a row the second is the transition.
func (d *description) conditions(key string) (conditions []metav1.Condition, heartbeat metav1.Time) {
	for _, text := range d.top[key].lines() {
		m := conditionRow().FindStringSubmatch(text)
		if m == nil {
			continue
		}
		condition := metav1.Condition{Type: m[1], Status: metav1.ConditionStatus(m[2]), Reason: m[4], Message: m[5]}
		for _, text := range describedDate().FindAllString(m[3], 2) {
			condition.LastTransitionTime = date(text)
			heartbeat.Time = kube.Newest(heartbeat.Time, condition.LastTransitionTime.Time)
		}
		conditions = append(conditions, condition)
	}
	return conditions, heartbeat
}

func (d *description) workload(s *parsedObject) {
	n, pods := counts(d.top.get("Replicas")), counts(d.top.get("Pods Status")+d.top.get("Pods Statuses"))
	desired := ptr.To(n["desired"])
	if !d.top.has("Replicas") {
		desired = nil
	}
	if d.top.has("Replicas", "Desired Number of Nodes Scheduled", "Pods Statuses", "Schedule") {
		s.show(snapshot.Status)
	}
	switch o := s.object.(type) {
	case *appsv1.Deployment:
		o.Spec.Replicas, o.Status = desired, appsv1.DeploymentStatus{Replicas: n["total"], UpdatedReplicas: n["updated"], ReadyReplicas: n["available"]}
		d.deployment(o)
	case *appsv1.ReplicaSet:
		o.Spec.Replicas, o.Status = desired, appsv1.ReplicaSetStatus{Replicas: n["current"], ReadyReplicas: pods["Running"]}
		s.readyGuessed = true
	case *corev1.ReplicationController:
		o.Spec.Replicas, o.Status = desired, corev1.ReplicationControllerStatus{Replicas: n["current"], ReadyReplicas: pods["Running"]}
		s.readyGuessed = true
	case *appsv1.StatefulSet:
		o.Spec.Replicas, o.Status = desired, appsv1.StatefulSetStatus{Replicas: n["total"], ReadyReplicas: pods["Running"]}
		o.Spec.PodManagementPolicy, s.readyGuessed = appsv1.PodManagementPolicyType(d.top.get("Pod Management Policy")), true
	case *appsv1.DaemonSet:
		o.Status = appsv1.DaemonSetStatus{
			DesiredNumberScheduled: number(d.top.get("Desired Number of Nodes Scheduled")), CurrentNumberScheduled: number(d.top.get("Current Number of Nodes Scheduled")),
			UpdatedNumberScheduled: number(d.top.get("Number of Nodes Scheduled with Up-to-date Pods")), NumberReady: number(d.top.get("Number of Nodes Scheduled with Available Pods")),
		}
	case *batchv1.Job:
		d.job(o, pods)
	case *batchv1.CronJob:
		o.Spec.Schedule, o.Spec.ConcurrencyPolicy, o.Spec.Suspend = d.top.get("Schedule"), batchv1.ConcurrencyPolicy(d.top.get("Concurrency Policy")), ptr.To(d.top.get("Suspend") == "True")
		o.Status.LastScheduleTime = optional(date(d.top.get("Last Schedule Time")))
		for _, name := range strings.Fields(strings.ReplaceAll(d.top.get("Active Jobs"), ",", " ")) {
			o.Status.Active = append(o.Status.Active, corev1.ObjectReference{Name: name})
		}
	}
}

func (d *description) deployment(o *appsv1.Deployment) {
	o.Spec.Strategy.Type = appsv1.DeploymentStrategyType(d.top.get("StrategyType"))
	if m := rollingUpdate().FindStringSubmatch(d.top.get("RollingUpdateStrategy")); m != nil {
		o.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: ptr.To(intstr.Parse(m[1])), MaxSurge: ptr.To(intstr.Parse(m[2]))}
	}
	conditions, _ := d.conditions("Conditions")
	for _, c := range conditions {
		o.Status.Conditions = append(o.Status.Conditions, appsv1.DeploymentCondition{Type: appsv1.DeploymentConditionType(c.Type), Status: corev1.ConditionStatus(c.Status), Reason: c.Reason})
		o.Spec.Paused = o.Spec.Paused || c.Reason == "DeploymentPaused"
	}
}

func (d *description) job(o *batchv1.Job, pods map[string]int32) {
	o.Status = batchv1.JobStatus{Active: pods["Active"] + pods["Running"], Succeeded: pods["Succeeded"], Failed: pods["Failed"], StartTime: optional(date(d.top.get("Start Time")))}
	o.CreationTimestamp, o.Spec.Suspend = date(d.top.get("Start Time")), ptr.To(d.top.get("Suspend") == "true")
	if text := d.top.get("Completions"); text != "" {
		o.Spec.Completions = ptr.To(number(text))
	}
	if text := d.top.get("Parallelism"); text != "" {
		o.Spec.Parallelism = ptr.To(number(text))
	}
	if text := d.top.get("Active Deadline Seconds"); text != "" {
		o.Spec.ActiveDeadlineSeconds = ptr.To(int64(number(strings.TrimSuffix(text, "s"))))
	}
	switch limit := d.top.get("Backoff Limit"); {
	case d.top.has("Completed At"):
		endJob(o, batchv1.JobComplete, "", date(d.top.get("Completed At")))
	case limit != "" && o.Status.Failed > number(limit):
		endJob(o, batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded, metav1.Time{})
	}
}

func (d *description) printedVolume(boundKey string) printedVolume {
	return printedVolume{
		status:      d.top.get("Status"),
		boundTo:     d.top.get(boundKey),
		class:       d.top.get("StorageClass"),
		capacity:    d.top.get("Capacity"),
		accessModes: d.top.get("Access Modes"),
		volumeMode:  d.top.get("VolumeMode"),
	}
}

func (d *description) pvc(s *parsedObject, pvc *corev1.PersistentVolumeClaim) {
	d.printedVolume("Volume").fillPVC(pvc)
	s.usedBy = append(d.top["Used By"].lines(), d.top["Mounted By"].lines()...)
	s.showIf(d.top.has("StorageClass"), snapshot.StorageClassName)
	s.showIf(d.top.has("Status"), snapshot.Status)
}

var termLine = pattern(`^(Term \d+: +)?([\w./-]+) (in|notin) \[(.*)\]$`)

func (d *description) pv(s *parsedObject, pv *corev1.PersistentVolume) {
	d.printedVolume("Claim").fillPV(pv)
	pv.Spec.NodeAffinity = d.volumeNodeAffinity()
	s.show(snapshot.Status)
	s.showIf(d.top.has("StorageClass"), snapshot.StorageClassName)
	// Rules ask only whether a volume is attached before it is mounted, so one source stands for each sort.
	switch phrase.FirstWord(d.top.get("Type")) {
	case "CSI":
		pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: d.top.get("Driver"), VolumeHandle: pv.Name}
	case "NFS", "HostPath", "LocalVolume", "AzureFile", "CephFS", "Glusterfs":
		pv.Spec.Local = &corev1.LocalVolumeSource{}
	case "AWSElasticBlockStore", "GCEPersistentDisk", "AzureDisk", "Cinder", "vSphereVolume", "RBD", "ISCSI", "FC":
		pv.Spec.FC = &corev1.FCVolumeSource{}
	default:
		return
	}
	s.show(snapshot.Spec)
}

func (d *description) volumeNodeAffinity() *corev1.VolumeNodeAffinity {
	var terms []corev1.NodeSelectorTerm
	for _, m := range d.top["Node Affinity"].matches(termLine) {
		if beginsTerm := m[1] != ""; beginsTerm || terms == nil {
			terms = append(terms, corev1.NodeSelectorTerm{})
		}
		requirement := corev1.NodeSelectorRequirement{Key: m[2], Operator: corev1.NodeSelectorOpIn, Values: strings.Split(m[4], ", ")}
		if m[3] == "notin" {
			requirement.Operator = corev1.NodeSelectorOpNotIn
		}
		last := &terms[len(terms)-1]
		last.MatchExpressions = append(last.MatchExpressions, requirement)
	}
	if terms == nil {
		return nil
	}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
}

func (d *description) namespace(s *parsedObject, ns *corev1.Namespace) (within []*parsedObject) {
	ns.Status.Phase = corev1.NamespacePhase(d.top.get("Status"))
	setTerminating(ns, d.top.get("Status"))
	s.show(snapshot.Status)
	conditions, _ := d.conditions("Conditions")
	for _, c := range conditions {
		ns.Status.Conditions = append(ns.Status.Conditions, corev1.NamespaceCondition{Type: corev1.NamespaceConditionType(c.Type), Status: corev1.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message})
	}
	add := func(object kube.Object, name string) {
		object.SetNamespace(ns.Name)
		object.SetName(name)
		within = append(within, &parsedObject{object: object, form: describeOutput, unknown: snapshot.Everything &^ snapshot.Status, place: d.place})
	}
	var quota *corev1.ResourceQuota
	for _, text := range d.top[quotaKey].lines() {
		if key, name, _ := cutField(text); key == "Name" {
			quota = &corev1.ResourceQuota{}
			add(quota, name)
		} else if quota != nil {
			addQuotaLine(quota, text)
		}
	}
	if limits := d.limits(); limits != nil {
		add(&corev1.LimitRange{Spec: corev1.LimitRangeSpec{Limits: limits}}, "")
	}
	return within
}

func addQuotaLine(quota *corev1.ResourceQuota, text string) {
	if words := strings.Fields(text); len(words) == 3 {
		setQuantity(&quota.Status.Used, words[0], words[1])
		setQuantity(&quota.Status.Hard, words[0], words[2])
	}
}

func (d *description) limits() (items []corev1.LimitRangeItem) {
	for _, text := range d.top[limitsKey].lines() {
		words := strings.Fields(text)
		if len(words) < 6 || words[0] == "Type" {
			continue
		}
		item := corev1.LimitRangeItem{Type: corev1.LimitType(words[0])}
		for i, list := range []*corev1.ResourceList{&item.Min, &item.Max, &item.DefaultRequest, &item.Default, &item.MaxLimitRequestRatio} {
			if 2+i < len(words) && words[2+i] != "-" {
				setQuantity(list, words[1], words[2+i])
			}
		}
		items = append(items, item)
	}
	return items
}

func (d *description) service(service *corev1.Service) []*parsedObject {
	service.Spec.Type = corev1.ServiceType(d.top.get("Type"))
	service.Spec.Selector = labelList(d.top.get("Selector"))
	if !d.top.has("Endpoints") {
		return nil
	}
	return d.endpoints(service.Name, "Endpoints")
}

// endpoints makes the EndpointSlice of a Service from the addresses under a key.
func (d *description) endpoints(service, key string) []*parsedObject {
	slice := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: d.top.get("Namespace"), Name: service}}
	setEndpoints(slice, service, d.top.get(key))
	return []*parsedObject{d.related(slice)}
}

// related wraps an object of which the description shows only the status.
func (d *description) related(object kube.Object) *parsedObject {
	return &parsedObject{object: object, form: describeOutput, unknown: snapshot.Everything &^ snapshot.Status, place: d.place}
}

func (d *description) other(s *parsedObject) {
	s.show(snapshot.Status)
	switch o := s.object.(type) {
	case *storagev1.StorageClass:
		fillStorageClass(o, d.top.get("Provisioner"), d.top.get("VolumeBindingMode"), d.top.get("IsDefaultClass") == "Yes")
		if !d.top.has("IsDefaultClass") {
			s.unknown |= snapshot.Status
		}
	case *corev1.ResourceQuota:
		for _, text := range d.top[quotaKey].lines() {
			addQuotaLine(o, text)
		}
	case *corev1.LimitRange:
		o.Spec.Limits = d.limits()
	case *corev1.Secret:
		o.Type, o.Data = corev1.SecretType(d.top.get("Type")), map[string][]byte{}
		for _, text := range d.top["Data"].lines() {
			key, _, _ := cutField(text)
			o.Data[key] = nil
		}
		// A token is printed in full and so is not read, which leaves the keys incomplete.
		if d.top.has("Data") && !d.cut && o.Type != corev1.SecretTypeServiceAccountToken {
			s.show(snapshot.Keys)
		}
	case *policyv1.PodDisruptionBudget:
		fillPDB(o, d.top.get("Min available"), d.top.get("Max unavailable"), d.top.get("Allowed disruptions"))
		if !d.top.has("Allowed disruptions") {
			s.unknown |= snapshot.Status
		}
		o.Status.CurrentHealthy, o.Status.DesiredHealthy, o.Status.ExpectedPods = number(d.top.get("Current")), number(d.top.get("Desired")), number(d.top.get("Total"))
		if selector, err := metav1.ParseToLabelSelector(d.top.get("Selector")); err == nil && d.top.get("Selector") != "" {
			o.Spec.Selector = selector
		}
	}
}
