package paste

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
var addOnsByColumns = map[string]snapshot.Kind{
	"RESERVED":     snapshot.KueueWorkloads,
	"MINMEMBER":    snapshot.PodGroups,
	"CLUSTERQUEUE": snapshot.LocalQueues,
}

var machinePhases = []string{"Pending", "Provisioning", "Provisioned", "Running", "Updating", "Deleting", "Deleted", "Failed"}

// addOnRow reads a row of an add-on's table. Many of its cells may be empty, so each is told by its form.
func (s *scanner) addOnRow(l line) bool {
	columns, resource := s.table.columns, addOnOfTable(s.table)
	if resource == nil || s.lines[s.at-1].Blank() || isProse(l.Text) {
		return false
	}
	object := resource.Blank()
	words := strings.Fields(l.Text)
	if columns[0] == "NAMESPACE" {
		object.SetNamespace(words[0])
		words = words[1:]
	}
	if len(words) < 2 || len(words) > len(columns) {
		return false
	}
	name, cells := words[0], words[1:]
	object.SetName(name[strings.IndexByte(name, '/')+1:])

	if i := slices.IndexFunc(cells, isAge); i >= 0 {
		object.SetCreationTimestamp(ago(cells[i]))
		cells = cells[:i]
	} else if slices.Contains(columns, "AGE") {
		return false
	}
	if !objectName().MatchString(object.GetName()) || !addOnFromRow(object, columns, cells) {
		return false
	}
	s.see(&parsedObject{object: object, form: tableRow, unknown: snapshot.Everything &^ snapshot.Status, place: s.place()}, s.command)
	return true
}

func addOnOfTable(t *table) *snapshot.Resource {
	for _, column := range t.columns {
		if kind, found := addOnsByColumns[column]; found {
			return kind.AddOn()
		}
	}
	return snapshot.AddOnCalled(t.kind)
}

func isAge(word string) bool {
	_, ok := parseSpan(word)
	return ok
}

// addOnFromRow takes the cells between the name and the age. It is false if they say nothing that a rule reads.
func addOnFromRow(object kube.Object, columns, cells []string) bool {
	names := slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return !objectName().MatchString(cell) })
	switch o := object.(type) {
	case *addon.Workload:
		if len(names) == 0 || !slices.Contains(columns, "QUEUE") {
			return false
		}
		o.Spec.QueueName = names[0]
		hasClusterQueue := len(names) > 1
		if hasClusterQueue {
			o.Status.Admission.ClusterQueue = names[1]
			o.Status.Conditions = trueCondition("QuotaReserved")
		}
		// Older tables have only the column ADMITTED BY.
		if slices.Contains(cells, "True") || (hasClusterQueue && !slices.Contains(columns, "RESERVED")) {
			o.Status.Conditions = trueCondition("Admitted")
		}
		return true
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
		// A NodeClaim has its node only when every cell before READY is filled.
		if at := slices.Index(columns, "NODE") - 1; at >= 0 && at < len(cells)-1 {
			o.Status.NodeName = cells[at]
		}
		if slices.Contains(cells, "True") {
			o.Status.Conditions = trueCondition("Ready")
		}
		return slices.Contains(columns, "READY")
	case *addon.Machine:
		i := slices.IndexFunc(cells, func(cell string) bool { return slices.Contains(machinePhases, cell) })
		if i < 0 || len(names) == 0 {
			return false
		}
		o.Spec.ClusterName = names[0]
		o.Status.Phase = cells[i]
		return slices.Contains(columns, "CLUSTER")
	}
	return false
}

func trueCondition(conditionType string) addon.Conditions {
	return addon.Conditions{{Type: conditionType, Status: metav1.ConditionTrue}}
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

var (
	statusOpener    = pattern(`^(?:Cluster-autoscaler status at \d.*|Cluster-wide:|NodeGroups:|time: ['"]?\d{4}-\d\d-\d\d \d.* UTC['"]?|autoscalerStatus: \w+|clusterWide:|nodeGroups:)$`)
	olderStatusLine = pattern(`^(?:Name: +\S+$|Health: |Scale(?:Up|Down): |Last(?:Probe|Transition)Time: )`)
	statusListItem  = pattern(`^- [\w-]+:(?: |$)`)
)

// autoscalerStatus reads the text of cluster-autoscaler's status, as describe or jsonpath prints it.
func (s *scanner) autoscalerStatus(l line) string {
	if !statusOpener().MatchString(l.Text) {
		return ""
	}
	end := s.endOfAutoscalerStatus(l)
	body := string(joinLines(slices.DeleteFunc(slices.Clone(s.lines[s.at:end]), func(l line) bool { return isEllipsis(l.Text) })))
	if _, ok := message.ReadStatus(body); !ok {
		return ""
	}
	status := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: addon.AutoscalerStatusName},
		Data:       map[string]string{addon.AutoscalerStatusKey: body},
	}
	s.objects = append(s.objects, &parsedObject{object: status, form: fullObject, unknown: snapshot.Everything, place: s.place()})
	s.at = end - 1
	return "cluster-autoscaler's status"
}

func (s *scanner) endOfAutoscalerStatus(first line) int {
	end := s.at + 1
	for i := end; i < len(s.lines) && !s.lines[i].Fence; i++ {
		l := s.lines[i]
		if l.Blank() || isEllipsis(l.Text) {
			continue
		}
		// Each part of the status is indented under one of its openers.
		if l.Indent <= first.Indent && !isAutoscalerStatusLine(l.Text) {
			break
		}
		end = i + 1
	}
	return end
}

func isAutoscalerStatusLine(text string) bool {
	return statusOpener().MatchString(text) || olderStatusLine().MatchString(text) || statusListItem().MatchString(text)
}
