package paste

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// objects makes the objects that a description shows, the described one first. There are none if its kind is not known.
func (d *description) objects() []*parsedObject {
	if s := d.addOnObject(); s != nil {
		return []*parsedObject{s}
	}
	kind := d.kind()
	// Without addresses they are empty, unless those were left out.
	if isWhole := !d.cut && !d.command.narrowed; kind == "Endpoints" && d.top.has("Name") && isWhole {
		return d.endpoints(d.top.get("Name"), "Addresses")
	}
	object := d.namedObject(kind)
	if object == nil {
		return nil
	}
	s := &parsedObject{object: object, form: describeOutput, unknown: snapshot.Everything, place: d.place, events: d.events}
	d.metadata(s)
	return append([]*parsedObject{s}, d.fill(s)...)
}

// namedObject returns an empty object with the description's name, or nil if the kind is not known.
func (d *description) namedObject(kind string) kube.Object {
	if kind == "" || isAsTyped(kind) {
		return nil
	}
	var object kube.Object = &kube.Custom{TypeMeta: metav1.TypeMeta{APIVersion: d.top.get("API Version"), Kind: kind}}
	namespaced := true
	// Only a custom resource is described with its API version.
	if resource := snapshot.ResourceFor("", kind); resource != nil && !d.top.has("API Version") {
		object, namespaced = resource.New(), resource.Namespaced
	}
	object.SetName(cmp.Or(d.top.get("Name"), d.command.nameOf(kind)))
	if namespaced {
		object.SetNamespace(d.top.get("Namespace"))
	}
	return object
}

// fill sets the fields that are particular to the object's kind, and returns any other objects that the description shows.
func (d *description) fill(s *parsedObject) []*parsedObject {
	if w, isWorkload := kube.WorkloadOf(s.object); isWorkload {
		d.podSpec(s, &w.Template.Spec)
		w.Template.Labels = pairs(d.template["Labels"].lines())
		d.workload(s)
		return nil
	}
	switch o := s.object.(type) {
	case *corev1.Pod:
		d.pod(s, o)
	case *corev1.Node:
		d.node(s, o)
	case *corev1.PersistentVolumeClaim:
		d.pvc(s, o)
	case *corev1.PersistentVolume:
		d.pv(s, o)
	case *storagev1.StorageClass:
		fillStorageClass(o, d.top.get("Provisioner"), d.top.get("VolumeBindingMode"), d.top.get("IsDefaultClass") == "Yes")
		s.showIf(d.top.has("IsDefaultClass"), snapshot.Status)
	case *policyv1.PodDisruptionBudget:
		d.pdb(s, o)
	case *corev1.Namespace:
		return d.namespace(s, o)
	case *corev1.Service:
		return d.service(o)
	case *kube.Custom:
		o.DeletionTimestamp = optional(date(d.top.get("Deletion Timestamp")))
		s.showIf(o.DeletionTimestamp != nil, snapshot.Status)
	default:
		d.other(s)
	}
	return nil
}

var annotationLine = pattern(`^([a-z][\w./-]*)(?:: |=)(\S+)$`)

func (d *description) metadata(s *parsedObject) {
	o := s.object
	o.SetCreationTimestamp(date(d.top.get("CreationTimestamp")))
	o.SetLabels(pairs(d.top["Labels"].lines()))
	annotations := map[string]string{}
	for _, m := range d.top["Annotations"].matches(annotationLine) {
		annotations[m[1]] = m[2]
	}
	o.SetAnnotations(annotations)
	o.SetFinalizers(strings.Fields(strings.Trim(strings.Join(d.top["Finalizers"].lines(), " "), "[]")))
	if kind, name, owned := strings.Cut(cmp.Or(d.top.get("Controlled By"), d.top.get("Controllers")), "/"); owned {
		snapshot.SetController(o, kind, name)
	}
	s.showIf(d.top.isWhole("Labels"), snapshot.Labels)
	s.showIf(d.top.has("Events") && !d.cut, snapshot.OwnEvents)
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
	for _, m := range d.top[key].matches(conditionRow) {
		condition := metav1.Condition{Type: m[1], Status: metav1.ConditionStatus(m[2]), Reason: m[4], Message: m[5]}
		for _, text := range describedDate().FindAllString(m[3], 2) {
			condition.LastTransitionTime = date(text)
			heartbeat.Time = kube.Newest(heartbeat.Time, condition.LastTransitionTime.Time)
		}
		conditions = append(conditions, condition)
	}
	return conditions, heartbeat
}

func (d *description) namespace(s *parsedObject, ns *corev1.Namespace) (within []*parsedObject) {
	ns.Status.Phase = corev1.NamespacePhase(d.top.get("Status"))
	setTerminating(ns, d.top.get("Status"))
	s.show(snapshot.Status)
	conditions, _ := d.conditions("Conditions")
	for _, c := range conditions {
		ns.Status.Conditions = append(ns.Status.Conditions, corev1.NamespaceCondition{
			Type: corev1.NamespaceConditionType(c.Type), Status: corev1.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message,
		})
	}
	add := func(object kube.Object, name string) {
		object.SetNamespace(ns.Name)
		object.SetName(name)
		within = append(within, d.related(object))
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

func (d *description) pdb(s *parsedObject, pdb *policyv1.PodDisruptionBudget) {
	fillPDB(pdb, d.top.get("Min available"), d.top.get("Max unavailable"), d.top.get("Allowed disruptions"))
	pdb.Status.CurrentHealthy = number(d.top.get("Current"))
	pdb.Status.DesiredHealthy = number(d.top.get("Desired"))
	pdb.Status.ExpectedPods = number(d.top.get("Total"))
	if selector, err := metav1.ParseToLabelSelector(d.top.get("Selector")); err == nil && d.top.get("Selector") != "" {
		pdb.Spec.Selector = selector
	}
	s.showIf(d.top.has("Allowed disruptions"), snapshot.Status)
}

func (d *description) other(s *parsedObject) {
	s.show(snapshot.Status)
	switch o := s.object.(type) {
	case *corev1.ResourceQuota:
		for _, text := range d.top[quotaKey].lines() {
			addQuotaLine(o, text)
		}
	case *corev1.LimitRange:
		o.Spec.Limits = d.limits()
	case *corev1.Secret:
		o.Type = corev1.SecretType(d.top.get("Type"))
		o.Data = map[string][]byte{}
		for _, text := range d.top["Data"].lines() {
			o.Data[keyOf(text)] = nil
		}
		// A token is printed in full and so is not read, which leaves the keys incomplete.
		s.showIf(d.top.has("Data") && !d.cut && o.Type != corev1.SecretTypeServiceAccountToken, snapshot.Keys)
	}
}
