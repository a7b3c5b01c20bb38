import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.cache.ChildData;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;
import org.apache.curator.retry.RetryOneTime;

/** Drives Curator's recipes, with one client on each node. Arguments: HOSTS [PASSWORD_FILE]. */
public final class Recipes {
    private static final int PATIENCE_SECONDS = 90;

    private final List<CuratorFramework> clients = new ArrayList<>();
    private final ExecutorService threads = Executors.newCachedThreadPool();

    private Recipes() {}

    public static void main(String[] args) {
        try {
            Recipes recipes = new Recipes();
            for (String host : args[0].split(",")) {
                recipes.connect(host, args.length > 1 ? Files.readString(Path.of(args[1])).strip() : null);
            }
            recipes.mutex();
            recipes.semaphore();
            recipes.cache();
            recipes.latch();
            recipes.clients.forEach(CuratorFramework::close);
            System.out.println("mutex, semaphore, cache and latch");
            System.exit(0);
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private void connect(String host, String password) throws InterruptedException {
        CuratorFrameworkFactory.Builder builder =
                CuratorFrameworkFactory.builder().connectString(host).retryPolicy(new RetryOneTime(100));
        if (password != null) {
            builder.authorization("digest", ("admin:" + password).getBytes(UTF_8));
        }
        CuratorFramework client = builder.build();
        client.start();
        check(client.blockUntilConnected(PATIENCE_SECONDS, SECONDS), "connects to " + host);
        clients.add(client);
    }

    /** Increments without a version check, so an update is lost if two hold the lock at once. */
    private void mutex() throws Exception {
        int rounds = 30;
        clients.get(0).create().forPath("/counter", "0".getBytes(UTF_8));
        List<Callable<Void>> workers = new ArrayList<>();
        for (CuratorFramework client : clients) {
            workers.add(() -> {
                InterProcessMutex mutex = new InterProcessMutex(client, "/recipes/mutex");
                for (int i = 0; i < rounds; i++) {
                    check(mutex.acquire(PATIENCE_SECONDS, SECONDS), "the mutex comes free");
                    client.setData().forPath("/counter", Integer.toString(counter(client) + 1).getBytes(UTF_8));
                    mutex.release();
                }
                return null;
            });
        }
        for (Future<Void> worker : threads.invokeAll(workers)) {
            worker.get();
        }
        clients.get(0).setData().forPath("/", new byte[0]); // A write brings its node up to date.
        check(counter(clients.get(0)) == rounds * clients.size(), "no increment is lost");
    }

    private static int counter(CuratorFramework client) throws Exception {
        return Integer.parseInt(new String(client.getData().forPath("/counter"), UTF_8));
    }

    private void semaphore() throws Exception {
        List<InterProcessSemaphoreV2> semaphores = new ArrayList<>();
        for (CuratorFramework client : clients) {
            semaphores.add(new InterProcessSemaphoreV2(client, "/recipes/semaphore", 2));
        }
        Lease first = semaphores.get(0).acquire(PATIENCE_SECONDS, SECONDS);
        Lease second = semaphores.get(1).acquire(PATIENCE_SECONDS, SECONDS);
        check(first != null && second != null, "two leases are granted");
        check(semaphores.get(2).acquire(300, MILLISECONDS) == null, "a third is not");
        Future<Lease> waiting = threads.submit(() -> semaphores.get(2).acquire());
        first.close();
        waiting.get(PATIENCE_SECONDS, SECONDS).close();
        second.close();
    }

    private void cache() throws Exception {
        BlockingQueue<String> events = new LinkedBlockingQueue<>();
        CuratorFramework writer = clients.get(1);
        try (CuratorCache cache = CuratorCache.build(clients.get(0), "/cached")) {
            cache.listenable().addListener((type, before, after) -> events.add(type + " " + describe(after == null ? before : after)));
            cache.start();
            writer.create().forPath("/cached", "0".getBytes(UTF_8));
            await(events, "NODE_CREATED /cached=0");
            writer.create().creatingParentsIfNeeded().forPath("/cached/a/b", "1".getBytes(UTF_8));
            await(events, "NODE_CREATED /cached/a/b=1");
            writer.setData().forPath("/cached/a/b", "2".getBytes(UTF_8));
            await(events, "NODE_CHANGED /cached/a/b=2");
            writer.delete().forPath("/cached/a/b");
            await(events, "NODE_DELETED /cached/a/b=2");
            check(cache.size() == 2, "the cache holds what is left");
        }
    }

    private static String describe(ChildData node) {
        return node.getPath() + "=" + (node.getData() == null ? "" : new String(node.getData(), UTF_8));
    }

    private static void await(BlockingQueue<String> events, String wanted) throws InterruptedException {
        String event;
        do {
            event = events.poll(PATIENCE_SECONDS, SECONDS);
            check(event != null, "the cache reports " + wanted);
        } while (!event.equals(wanted));
    }

    /** The first leader ends its session without leaving the latch, as one that dies would. */
    private void latch() throws Exception {
        LeaderLatch first = new LeaderLatch(clients.get(0), "/recipes/latch", "first");
        first.start();
        check(first.await(PATIENCE_SECONDS, SECONDS), "the first leads");
        try (LeaderLatch second = new LeaderLatch(clients.get(1), "/recipes/latch", "second")) {
            second.start();
            check(!second.await(300, MILLISECONDS), "the second waits");
            clients.get(0).close();
            check(second.await(PATIENCE_SECONDS, SECONDS), "the second takes over");
            check(second.getLeader().getId().equals("second"), "the latch names it");
        }
    }

    private static void check(boolean holds, String claim) {
        if (!holds) {
            throw new IllegalStateException("not true: " + claim);
        }
    }
}
