package controllers

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"sync"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/rayspec"
)

const (
	// enforcementDelay is the time that a network plugin gets to cover a head.
	enforcementDelay = 20 * time.Second
	isolationTimeout = 3 * time.Second
	parallelTests    = 32
)

// testedHead changes when another test is due.
type testedHead struct {
	pod, policy types.UID
	address     string
}

type isolationTest struct {
	head   testedHead
	timer  *time.Timer
	result v1alpha1.IsolationTest
}

// IsolationTester opens one connection to each head's GCS port, which its NetworkPolicy should block. It sends nothing.
type IsolationTester struct {
	running chan struct{}

	mu     sync.Mutex
	tests  map[client.ObjectKey]*isolationTest
	notify func(cluster client.ObjectKey)
}

// NewIsolationTester returns one that tests nothing until it is asked for a result.
func NewIsolationTester() *IsolationTester {
	return &IsolationTester{running: make(chan struct{}, parallelTests), tests: map[client.ObjectKey]*isolationTest{}, notify: func(client.ObjectKey) {}}
}

func (t *IsolationTester) onResult(notify func(cluster client.ObjectKey)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.notify = notify
}

// result is empty until the test of this head has ended. The first call schedules it.
func (t *IsolationTester) result(cluster client.ObjectKey, head testedHead) v1alpha1.IsolationTest {
	t.mu.Lock()
	defer t.mu.Unlock()
	if test := t.tests[cluster]; test != nil && test.head == head {
		return test.result
	} else if test != nil {
		test.timer.Stop()
	}
	test := &isolationTest{head: head}
	test.timer, t.tests[cluster] = time.AfterFunc(enforcementDelay, func() { t.run(cluster, test) }), test
	return ""
}

func (t *IsolationTester) run(cluster client.ObjectKey, test *isolationTest) {
	t.running <- struct{}{}
	defer func() { <-t.running }()
	t.mu.Lock()
	current := t.tests[cluster] == test
	t.mu.Unlock()
	if !current { // Another pod may have its address by now.
		return
	}
	result := v1alpha1.IsolationBlocked
	if conn, err := (&net.Dialer{Timeout: isolationTimeout}).DialContext(context.Background(), "tcp", test.head.address); err == nil {
		result, _ = v1alpha1.IsolationConnected, conn.Close()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	test.result = result
	t.notify(cluster)
}

func (t *IsolationTester) forget(cluster client.ObjectKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if test := t.tests[cluster]; test != nil {
		test.timer.Stop()
		delete(t.tests, cluster)
	}
}

// observeIsolation keeps the reported result until there is a newer one, since that is about the network plugin and not about one head.
func (r *clusterReconciler) observeIsolation(ctx context.Context, in plan.ClusterInput) (v1alpha1.IsolationTest, error) {
	key, head := in.Names().Key(), in.Pods.Head()
	if in.Settings == nil || !in.Settings.Network || in.WhyNoIsolationTest() != "" {
		r.Isolation.forget(key)
		return "", nil
	}
	var policy networkingv1.NetworkPolicy
	err := r.view.Cache.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: in.Names().HeadPolicy()}, &policy)
	if err != nil || head == nil || head.Status.PodIP == "" || !rayspec.HeadUp(in.Ray) {
		r.Isolation.forget(key)
		return in.Reported.IsolationTest, client.IgnoreNotFound(err)
	}
	address := net.JoinHostPort(head.Status.PodIP, strconv.Itoa(int(rayspec.PortsOf(&in.Ray.Spec).GCS)))
	return cmp.Or(r.Isolation.result(key, testedHead{head.UID, policy.UID, address}), in.Reported.IsolationTest), nil
}
