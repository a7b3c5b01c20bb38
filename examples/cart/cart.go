package main

import (
	"crypto/rand"
	"maps"
)

// A cart is an observed-remove set. Merging two carts by the union of their items would bring
// removed ones back, so each addition has an id, and a removal names the additions that it saw.
type cart struct {
	Added   map[string]string `json:"added"`   // id -> item
	Removed map[string]bool   `json:"removed"` // by id
}

func newCart() cart { return cart{Added: map[string]string{}, Removed: map[string]bool{}} }

func (c cart) add(item string) { c.Added[rand.Text()] = item }

// remove takes out all of an item. What is added elsewhere meanwhile stays.
func (c cart) remove(item string) {
	for id, added := range c.Added {
		if added == item {
			delete(c.Added, id)
			c.Removed[id] = true
		}
	}
}

// merge gives the same result in any order, and however often a sibling is merged.
func (c cart) merge(other cart) {
	maps.Copy(c.Added, other.Added)
	maps.Copy(c.Removed, other.Removed)
	maps.DeleteFunc(c.Added, func(id, _ string) bool { return c.Removed[id] })
}

func (c cart) quantities() map[string]int {
	quantities := map[string]int{}
	for _, item := range c.Added {
		quantities[item]++
	}
	return quantities
}
