package listwatch

import (
	"io"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const pod = `{"metadata": {"name": "a"}, "spec": {"nodeName": "node"}}`

func listOf(count int) string {
	return `{"kind": "PodList", "items": [` + strings.Repeat(pod+",", count-1) + pod + `], "metadata": {"resourceVersion": "7", "continue": "next"}}`
}

func nameOnly(pod *corev1.Pod) *corev1.Pod { return &corev1.Pod{ObjectMeta: pod.ObjectMeta} }

func TestEachObjectIsTrimmedBeforeTheRestIsRead(t *testing.T) {
	const count = 1000
	body := strings.NewReader(listOf(count))
	trimmed, mostAhead := 0, 0
	list, err := Source[*corev1.Pod]{Empty: &corev1.Pod{}, Trim: func(whole *corev1.Pod) *corev1.Pod {
		trimmed++
		mostAhead = max(mostAhead, (int(body.Size())-body.Len())/len(pod+",")-trimmed)
		return nameOnly(whole)
	}}.readList(body)
	assert.NilError(t, err)
	assert.Assert(t, mostAhead < count/10, mostAhead)
	assert.Equal(t, list.ResourceVersion+list.Continue, "7next")
	assert.Equal(t, len(list.Items), count)
	assert.DeepEqual(t, list.Items[count-1], runtime.Object(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a"}}))
}

func TestListingThatIsCutShortIsAnErrorAndNoShortList(t *testing.T) {
	whole := listOf(2)
	for length := range len(whole) {
		_, err := Source[*corev1.Pod]{Empty: &corev1.Pod{}, Trim: nameOnly}.readList(io.LimitReader(strings.NewReader(whole), int64(length)))
		assert.Assert(t, err != nil, whole[:length])
	}
}
