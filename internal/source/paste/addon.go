package paste

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// addOn returns the add-on's kind that the command is about, or nil.
func (c *command) addOn() *snapshot.Resource { return snapshot.AddOnCalled(c.kind()) }

// typeOf returns the resource of a built-in object or an add-on's, or nil.
func typeOf(object kube.Object) *snapshot.Resource {
	return cmp.Or(snapshot.ResourceOf(object), snapshot.AddOnOf(object))
}

// addOnsByColumns tells an add-on's table by a column that no other has.
var addOnsByColumns = map[string]snapshot.Kind{"RESERVED": snapshot.KueueWorkloads, "MINMEMBER": snapshot.PodGroups, "CLUSTERQUEUE": snapshot.LocalQueues}

var machinePhases = []string{"Pending", "Provisioning", "Provisioned", "Running", "Updating", "Deleting", "Deleted", "Failed"}

// addOnRow reads a row of an add-on's table. Many of its cells may be empty, so each is told by its form.
func (s *scanner) addOnRow(l line) bool {
	columns, resource := s.table.columns, snapshot.AddOnCalled(s.table.kind)
	for _, column := range columns {
		if kind, telling := addOnsByColumns[column]; telling {
			resource = kind.AddOn()
		}
	}
	words, namespace := strings.Fields(l.text), ""
	if columns[0] == "NAMESPACE" {
		namespace, words = words[0], words[1:]
	}
	if resource == nil || len(words) < 2 || len(words) > len(columns) || s.lines[s.at-1].blank() {
		return false
	}
	name, rest := words[0][strings.IndexByte(words[0], '/')+1:], words[1:]
	age := slices.IndexFunc(rest, func(word string) bool { _, is := parseSpan(word); return is })
	if !objectName().MatchString(name) || (age < 0 && slices.Contains(columns, "AGE")) || prose(l.text) {
		return false
	}
	object := resource.Blank()
	object.SetName(name)
	if object.SetNamespace(namespace); age >= 0 {
		object.SetCreationTimestamp(ago(rest[age]))
		rest = rest[:age]
	}
	if !addOnFromRow(object, columns, rest) {
		return false
	}
	s.see(&parsedObject{object: object, form: tableRow, unknown: snapshot.Everything &^ snapshot.Status, place: s.place()}, s.command)
	return true
}

// addOnFromRow takes the cells between the name and the age. It is false if they say nothing that a rule reads.
func addOnFromRow(object kube.Object, columns, cells []string) bool {
	names := slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return !objectName().MatchString(cell) })
	holds := func(conditionType string) addon.Conditions {
		return addon.Conditions{{Type: conditionType, Status: metav1.ConditionTrue}}
	}
	switch o := object.(type) {
	case *addon.Workload:
		if len(names) == 0 || !slices.Contains(columns, "QUEUE") {
			return false
		}
		if o.Spec.QueueName = names[0]; len(names) > 1 {
			o.Status.Admission.ClusterQueue, o.Status.Conditions = names[1], holds("QuotaReserved")
		}
		// Older tables have only the column ADMITTED BY.
		if slices.Contains(cells, "True") || (len(names) > 1 && !slices.Contains(columns, "RESERVED")) {
			o.Status.Conditions = holds("Admitted")
		}
	case *addon.LocalQueue:
		if len(names) > 0 {
			o.Spec.ClusterQueue = names[0]
		}
		return slices.Contains(columns, "CLUSTERQUEUE")
	case *addon.PodGroup:
		if len(cells) > 0 && cells[0][0] >= 'A' {
			o.Status.Phase = cells[0]
		}
		return slices.Contains(columns, "MINMEMBER")
	case *addon.NodeClaim:
		// A claim has its node only when every cell before READY is filled.
		if at := slices.Index(columns, "NODE") - 1; at >= 0 && at < len(cells)-1 {
			o.Status.NodeName = cells[at]
		}
		if slices.Contains(cells, "True") {
			o.Status.Conditions = holds("Ready")
		}
		return slices.Contains(columns, "READY")
	case *addon.Machine:
		i := slices.IndexFunc(cells, func(cell string) bool { return slices.Contains(machinePhases, cell) })
		if i < 0 || len(names) == 0 || !slices.Contains(columns, "CLUSTER") {
			return false
		}
		o.Spec.ClusterName, o.Status.Phase = names[0], cells[i]
	default:
		return false
	}
	return true
}

// mentionWorkload makes a record of a Kueue Workload or a Volcano PodGroup of which only its events tell.
func (j *joining) mentionWorkload(e *event) {
	about, workloads := e.InvolvedObject, snapshot.KueueWorkloads.AddOn()
	var object kube.Object
	switch {
	case about.Kind == workloads.Name && slices.Contains(message.KueueSteps, e.Reason):
		object = workloads.Blank()
	case ofUnqueuedGroup(e):
		object = snapshot.PodGroups.AddOn().Blank()
		object.(*addon.PodGroup).Status.Phase = "Pending"
	}
	inDump := j.builder.HasCustom(finding.Ref{Kind: about.Kind, Namespace: e.Namespace, Name: about.Name})
	if object != nil && !inDump && j.find(about.Kind, e.Namespace, about.Name) == nil {
		object.SetNamespace(e.Namespace)
		object.SetName(about.Name)
		j.add(&parsedObject{object: object, form: nameOnly, unknown: snapshot.Everything, place: e.place})
	}
}

func ofUnqueuedGroup(e *event) bool {
	return e.InvolvedObject.Kind == snapshot.PodGroups.AddOn().Name && message.Unqueued(e.Message)
}

// queued is true of an event that the rules will find with the Workload or the PodGroup that it is about.
func (s *scanner) queued(e *event) bool {
	workloads, d := snapshot.KueueWorkloads.AddOn(), s.description
	if e.namesObject || d == nil {
		return e.InvolvedObject.Kind == workloads.Name || ofUnqueuedGroup(e)
	}
	_, waits := d.addOn.(addon.Progressing)
	return waits || d.command.addOn() == workloads
}

// settled is true of an add-on's object that no longer waits.
func settled(object kube.Object) bool {
	p, ok := object.(addon.Progressing)
	return ok && p.Settled()
}

// keepAddOnState restores from an earlier sighting what a later one in the same state did not show.
func keepAddOnState(object, earlier kube.Object) {
	if snapshot.AddOnOf(object) == nil {
		return
	}
	if now := reflect.ValueOf(object).Elem().FieldByName("Status"); now.IsValid() && settled(object) == settled(earlier) {
		fillGaps(now, reflect.ValueOf(earlier).Elem().FieldByName("Status"))
	}
}

var workloadName = pattern(`^(job|pod)-(.+)-[0-9a-f]{5}$`)

// settleAddOns gives a Workload the owner that Kueue has named it after, and notes which objects have an age.
func (j *joining) settleAddOns() {
	for _, r := range j.records {
		if snapshot.AddOnOf(r.object) == nil {
			continue
		}
		if r.unknown &^= snapshot.Age; r.adrift && len(r.events) == 0 {
			r.unknown |= snapshot.Age
		}
		w, isWorkload := r.object.(*addon.Workload)
		if m := workloadName().FindStringSubmatch(r.object.GetName()); isWorkload && m != nil && len(w.OwnerReferences) == 0 {
			setOwner(w, kindCalled(m[1]), m[2])
		}
	}
}

var (
	statusOpener    = pattern(`^(?:Cluster-autoscaler status at \d.*|Cluster-wide:|NodeGroups:|time: ['"]?\d{4}-\d\d-\d\d \d.* UTC['"]?|autoscalerStatus: \w+|clusterWide:|nodeGroups:)$`)
	olderStatusLine = pattern(`^(?:Name: +\S+$|Health: |Scale(?:Up|Down): |Last(?:Probe|Transition)Time: )`)
	statusLine      = pattern(`^(?:- )?[\w-]+:(?: |$)`)
)

// autoscalerStatus reads the text of cluster-autoscaler's status, as describe or jsonpath prints it.
func (s *scanner) autoscalerStatus(l line) string {
	if !statusOpener().MatchString(l.text) {
		return ""
	}
	end := s.at + 1
	for i := end; i < len(s.lines); i++ {
		next := s.lines[i]
		if next.blank() && !next.fence || ellipsis(next.text) {
			continue
		}
		// Each part of the status is indented under one of its openers.
		within := next.indent > l.indent || statusOpener().MatchString(next.text) || strings.HasPrefix(next.text, "- ") && statusLine().MatchString(next.text)
		within = within || olderStatusLine().MatchString(next.text)
		if next.fence || !within {
			break
		}
		end = i + 1
	}
	body := string(text(slices.DeleteFunc(slices.Clone(s.lines[s.at:end]), func(l line) bool { return ellipsis(l.text) })))
	if _, ok := message.ReadStatus(body); !ok {
		return ""
	}
	status := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: addon.AutoscalerStatusName}, Data: map[string]string{addon.AutoscalerStatusKey: body}}
	s.objects = append(s.objects, &parsedObject{object: status, form: fullObject, unknown: snapshot.Everything, place: s.place()})
	s.at = end - 1
	return "cluster-autoscaler's status"
}
