package admission_test

import (
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Each refusal is staged for real in test/integration. These are the cases in which the present differs from the message.

func TestTheRefusalAndThePresent(t *testing.T) {
	const (
		noAccount = `Error creating: pods "web-" is forbidden: error looking up service account shop/default: serviceaccount "default" not found`
		overQuota = `Error creating: pods "web-x" is forbidden: exceeded quota: budget, requested: pods=1, used: pods=5, limited: pods=5`
		hookDown  = `Error creating: Internal error occurred: failed calling webhook "guard.test": Post "https://guard.ops.svc:443/v": no endpoints available for service "guard"`
	)
	set := func(status string) *Builder {
		return Object("ReplicaSet web", "spec: {replicas: 1, template: {spec: {containers: [{name: app}]}}}, status: {"+status+"}")
	}
	account := Object("ServiceAccount default", "")
	quota := func(used string) Part {
		return Object("ResourceQuota budget", "status: {hard: {pods: 5}, used: {pods: "+used+"}}")
	}
	hook := func(policy string) Part {
		return Object("ValidatingWebhookConfiguration guard", "webhooks: [{name: guard.test, failurePolicy: "+policy+", clientConfig: {service: {namespace: ops, name: guard}}}]")
	}
	service := Object("Service ops/guard", "spec: {selector: {app: guard}}")
	Run(t, []Case{
		{Name: "the first seconds of a namespace are long past", Given: []Part{account, set("replicas: 1, readyReplicas: 1").Event("59m", "FailedCreate", noAccount)}},
		{Name: "the quota has room now", Given: []Part{account, quota("2"), set("").Event("9m", "FailedCreate", overQuota)}, Want: []string{"ControllerBackOff ReplicaSet shop/web warning"}},
		{Name: "one refusal has passed and the next waits", Given: []Part{account, quota("5"), set("").Event("9m", "FailedCreate", noAccount)}, Want: []string{"QuotaExceeded ReplicaSet shop/web critical likely"}},
		{Name: "a quota that cannot be read is taken at the message's word", Given: []Part{account, set("").Event("9m", "FailedCreate", overQuota)},
			Unread: []snapshot.Kind{snapshot.Quotas}, Want: []string{"QuotaExceeded"}, Says: []string{"5 of 5"}},
		{Name: "the event is newer than the condition", Want: []string{"QuotaExceeded"}, Unread: []snapshot.Kind{snapshot.ServiceAccounts},
			Given: []Part{quota("5"), set(`conditions: [{type: ReplicaFailure, status: "True", message: '`+noAccount+`'}]`).Event("1m", "FailedCreate", overQuota)}},
		{Name: "the webhook is ignored now", Given: []Part{account, hook("Ignore"), set("").Event("9m", "FailedCreate", hookDown)}, Want: []string{"ControllerBackOff"}},
		{Name: "the webhook's own pod comes first", Want: []string{"ImageNotFound Pod ops/guard", "AdmissionWebhookUnavailable"}, Given: []Part{account, hook("Fail"), service, Node("a"),
			set("").Event("9m", "FailedCreate", hookDown), Pod("ops/guard", "1h").With("metadata: {labels: {app: guard}}").On("a").State("state: {waiting: {reason: InvalidImageName}}")}},
		{Name: "a CronJob cannot create its Job", Want: []string{"QuotaExceeded CronJob shop/run"}, Unread: []snapshot.Kind{snapshot.Quotas}, Given: []Part{Object("CronJob run", `spec: {schedule: "*/5 * * * *"}`).
			Event("1m", "FailedCreate", `Error creating job: jobs.batch "run-1" is forbidden: exceeded quota: budget, requested: count/jobs.batch=1, used: count/jobs.batch=9, limited: count/jobs.batch=9`)}},
		{Name: "a StatefulSet that waits its turn is not refused", Want: []string{"PostBindStartupStall"}, Says: []string{"2 later replicas"}, Given: []Part{account, quota("5"), Node("a"),
			Object("StatefulSet db", "spec: {replicas: 3, template: {spec: {containers: [{name: app}]}}}, status: {replicas: 1}"), Pod("db-0", "1h").Of("StatefulSet db").On("a")}},
		{Name: "no pod and no refusal is still reported", Given: []Part{account, set("")}, Want: []string{"Unexplained ReplicaSet shop/web"}, Says: []string{"kube-controller-manager"}},
		{Name: "a paused Deployment is not", Given: []Part{Object("Deployment web", "spec: {paused: true}")}},
	})
}

func TestAMisspeltClassIsNotCreated(t *testing.T) {
	refused := func(field, message string) []Part {
		return []Part{Object("ServiceAccount default", ""), Object("RuntimeClass gvisor", "handler: runsc"), Object("PriorityClass urgent", "value: 9"),
			Object("ReplicaSet web", "spec: {replicas: 1, template: {spec: {"+field+", containers: [{name: app}]}}}").
				Event("9m", "FailedCreate", `Error creating: pods "web-" is forbidden: `+message)}
	}
	runtime := func(name string) []Part {
		return refused("runtimeClassName: "+name, `pod rejected: RuntimeClass "`+name+`" not found`)
	}
	missing, create := []string{"ClassMissing"}, []string{"Create RuntimeClass", "Create PriorityClass"}
	Run(t, []Case{
		{Name: "a typo", Given: runtime("gvsior"), Want: missing, Says: []string{"runtimeClassName: gvisor"}, Omits: create},
		{Name: "the handler's name", Given: runtime("runsc"), Want: missing, Says: []string{"runtimeClassName: gvisor"}, Omits: create},
		{Name: "another runtime", Given: runtime("kata"), Want: missing, Says: []string{`Create RuntimeClass "kata"`}},
		{Name: "a PriorityClass", Given: refused("priorityClassName: urgnet", "no PriorityClass with name urgnet was found"),
			Want: missing, Says: []string{"priorityClassName: urgent"}, Omits: create},
	})
}
