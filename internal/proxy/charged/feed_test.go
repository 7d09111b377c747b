package charged

import (
	"fmt"
	"slices"
	"testing"

	"gotest.tools/v3/assert"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/shared/heapsize"
)

func role(namespace string, number, names int) *rbacv1.Role {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("role-", number), UID: "uid"}
	return &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{ResourceNames: slices.Repeat([]string{"a-clusters-name"}, names)}}}
}

func newRoleFeed(budget *limits.Budget) *feed[*rbacv1.Role] {
	source := listwatch.Source[*rbacv1.Role]{Empty: &rbacv1.Role{}, Trim: func(role *rbacv1.Role) *rbacv1.Role { return role }}
	return newFeed(Kind[*rbacv1.Role]{Source: source}, budget)
}

func (f *feed[T]) heldBytes() (bytes int) {
	for _, item := range f.store.List() {
		bytes += heapsize.Of(item)
	}
	return bytes
}

func TestEightThousandLargeRolesCostOnlyTheirNamespace(t *testing.T) {
	fill := map[string]func(*feed[*rbacv1.Role], []*rbacv1.Role){
		"from a watch": func(f *feed[*rbacv1.Role], roles []*rbacv1.Role) {
			for _, role := range roles {
				assert.NilError(t, f.Add(role))
			}
		},
		"from a listing": func(f *feed[*rbacv1.Role], roles []*rbacv1.Role) {
			var items []any
			for _, role := range roles {
				items = append(items, f.keep(role))
			}
			assert.NilError(t, f.Replace(items, "1"))
		},
	}
	for name, fill := range fill {
		t.Run(name, func(t *testing.T) {
			budget := limits.NewBudget(limits.Divide(512 << 20).Requests)
			f := newRoleFeed(budget)
			var roles []*rbacv1.Role
			for i := range 8000 {
				roles = append(roles, role("hostile", i, 200))
			}
			fill(f, append(roles, role("quiet", 0, 200)))
			assert.Assert(t, f.heldBytes() > 4<<20 && f.heldBytes() < 9<<20, f.heldBytes())
			_, kept, _ := f.store.GetByKey("quiet/role-0")
			assert.Assert(t, kept && !f.store.LeavesOut("quiet") && f.store.LeavesOut("hostile"))
			assert.Assert(t, budget.Hold(limits.Account{Tenant: "hostile", IsEssential: true}, 16<<20), "its pods still have room")

			assert.NilError(t, f.Delete(roles[0]))
			assert.Assert(t, f.mayFitNow.Load())
			assert.NilError(t, f.Replace([]any{f.keep(roles[1])}, "2"))
			assert.Assert(t, !f.store.LeavesOut("hostile") && len(f.charges) == 1)
		})
	}
}

func TestObjectThatOutgrowsItsShareLeavesNoOldVersion(t *testing.T) {
	budget := limits.NewBudget(1 << 20)
	f := newRoleFeed(budget)
	assert.NilError(t, f.Add(role("team", 0, 1)))
	assert.NilError(t, f.Update(role("team", 0, 10_000)))
	assert.Assert(t, len(f.store.List()) == 0 && len(f.charges) == 0 && f.store.LeavesOut("team"))
}
