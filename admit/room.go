package admit

import (
	"context"
	"math"
	"time"
)

// crowdedFor is how long after a refusal a budget is expected to refuse again.
const crowdedFor = time.Second

type budgetKey struct{}

// WithBudget says where the results of the work under ctx will be counted.
func WithBudget(ctx context.Context, b *Budget) context.Context {
	return context.WithValue(ctx, budgetKey{}, b)
}

// Room returns the size past which a result is not worth fetching, since its budget is turning
// such results away. There is none while it takes them all, or one who is alone could be refused.
func Room(ctx context.Context) int {
	b, _ := ctx.Value(budgetKey{}).(*Budget)
	if b == nil {
		return math.MaxInt
	}
	refused := b.refused.Load()
	if refused == nil {
		return math.MaxInt
	}
	if used := b.Used(); used > b.Limit/4 && time.Since(*refused) < crowdedFor {
		return int(b.Limit - b.Spare - used)
	}
	b.refused.CompareAndSwap(refused, nil)
	return math.MaxInt
}
