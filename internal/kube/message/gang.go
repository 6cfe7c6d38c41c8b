package message

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/whystuck/whystuck/internal/api/cause"
)

// Signs of Volcano's reasons to keep a PodGroup out of its queue, beside QuotaTaken.
const (
	// ClusterFull is a cluster with too little that is idle, and NamespaceQuota a ResourceQuota with too little left.
	ClusterFull    Sign = "cluster full"
	NamespaceQuota Sign = "namespace quota"
)

var enqueueRefusals = newTable(
	row{pattern: `queue resource quota insufficient(?:: (?P<resource>insufficient .*))?`, cause: cause.QueueWait, sign: QuotaTaken},
	row{pattern: `resource in cluster is overused(?:: (?P<resource>overused .*))?`, cause: cause.QueueWait, sign: ClusterFull},
	row{pattern: `resource quota insufficient, requested: (?:map\[(?P<resource>[^:\s]+):)?`, cause: cause.QueueWait, sign: NamespaceQuota},
)

var resourcePrefixes = strings.NewReplacer("insufficient ", "", "overused ", "")

// Enqueue reads why Volcano keeps a PodGroup Pending. Resource lists what is short, where the message tells.
// Cause is empty for any other message.
func Enqueue(text string) (fact Fact) {
	enqueueRefusals.read(normal(text), &fact)
	fact.Resource = resourcePrefixes.Replace(fact.Resource)
	return fact
}

// Unqueued is true of an event that Volcano gives a group which is not in its queue: a refusal, or the general one while the group has no pods.
func Unqueued(text string) bool {
	gang := ReadGang(text)
	return Enqueue(text).Cause != "" || gang.Min > 0 && gang.Pods == 0
}

// printedQuantity is the first entry of a list of resources as Go's %v prints it: "map[cpu:{{500 -3} {<nil>} 500m DecimalSI}]".
var printedQuantity = lazy(`(requested|used|limited): map\[([^:\s]+):\{\{(\d{1,18}) (-?\d)\} \{<nil>\} \S* (\w+)\}`)

// QuotaFigures are the numbers of one entry of a ResourceQuota.
type QuotaFigures struct{ Requested, Used, Hard resource.Quantity }

// EnqueueQuota reads the figures of a NamespaceQuota refusal. It is false unless the request and the limit can be read.
func EnqueueQuota(text string) (QuotaFigures, bool) {
	name, figures := Enqueue(text).Resource, map[string]resource.Quantity{}
	for _, m := range printedQuantity().FindAllStringSubmatch(text, -1) {
		if m[2] == name {
			value, _ := strconv.ParseInt(m[3], 10, 64)
			scale, _ := strconv.ParseInt(m[4], 10, 32)
			q := resource.NewScaledQuantity(value, resource.Scale(scale))
			q.Format = resource.Format(m[5])
			figures[m[1]] = *q
		}
	}
	requested, hasRequest := figures["requested"]
	hard, hasLimit := figures["limited"]
	return QuotaFigures{Requested: requested, Used: figures["used"], Hard: hard}, hasRequest && hasLimit
}

// Gang is what Volcano says of a group that it cannot start.
type Gang struct {
	// Pods is how many the group has, and Min how many it needs. Both are zero if the message does not tell.
	Pods, Min int
	// Nodes is why the nodes refuse one of its pods, if they do.
	Nodes string
}

// Incomplete is true if the group has some pods, but too few ever to start.
func (g Gang) Incomplete() bool { return g.Pods > 0 && g.Pods < g.Min }

var (
	validTasks = lazy(`Not enough valid tasks for gang-scheduling, valid: (\d+), min: (\d+)`)
	gangTasks  = lazy(`\d+/(\d+) tasks in gang unschedulable: [^;]*?(\d+) minAvailable`)
	gangOrigin = lazy(`Origin reason is[^:]*: (.*)`)
)

// ReadGang reads the message of a PodGroup's Unschedulable condition.
func ReadGang(text string) (gang Gang) {
	counts := validTasks().FindStringSubmatch(text)
	if counts == nil {
		counts = gangTasks().FindStringSubmatch(text)
	}
	if counts != nil {
		gang.Pods, _ = strconv.Atoi(counts[1])
		gang.Min, _ = strconv.Atoi(counts[2])
	}
	if m := gangOrigin().FindStringSubmatch(text); m != nil {
		gang.Nodes = m[1]
	}
	return gang
}
