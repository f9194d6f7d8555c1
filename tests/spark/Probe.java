import java.io.File;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.Callable;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.api.*;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** An unmanaged master that makes the calls that Spark does not, and prints what it sees. It needs two nodes. */
public class Probe {
  static final Resource SMALL = Resource.newInstance(512, 1);
  static final List<Container> granted = new ArrayList<>();
  static final List<UpdatedContainer> updated = new ArrayList<>();
  static final List<UpdateContainerError> updateErrors = new ArrayList<>();
  static final Map<ContainerId, ContainerStatus> ended = new HashMap<>();
  static AMRMClient<ContainerRequest> manager;
  static NMClient nodes;
  static List<String> hosts;
  static int priority;

  /** The one argument is a file that holds the number 7. */
  public static void main(String[] args) throws Exception {
    var conf = new YarnConfiguration();
    var client = YarnClient.createYarnClient();
    client.init(conf);
    client.start();
    hosts = await(() -> {
      var up = client.getNodeReports(NodeState.RUNNING).stream().map(n -> n.getNodeId().getHost()).sorted().toList();
      return up.size() == 2 ? up : null;
    });
    var submission = client.createApplication().getApplicationSubmissionContext();
    submission.setApplicationName("probe");
    submission.setUnmanagedAM(true);
    submission.setAMContainerSpec(context("", Map.of()));
    var application = client.submitApplication(submission);
    UserGroupInformation.getCurrentUser().addToken(await(() -> client.getAMRMToken(application)));
    manager = AMRMClient.createAMRMClient();
    nodes = NMClient.createNMClient();
    for (var service : List.of(manager, nodes)) {
      service.init(conf);
      service.start();
    }
    manager.registerApplicationMaster("localhost", 0, "");

    placement();
    stopAndUpdate();
    endings(new File(args[0]));

    manager.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "all seen", "");
    var report = await(() -> {
      var now = client.getApplicationReport(application);
      return now.getYarnApplicationState() == YarnApplicationState.FINISHED ? now : null;
    });
    say("final", report.getFinalApplicationStatus(), report.getDiagnostics());
    System.exit(0);
  }

  static void placement() throws Exception {
    for (int wanted : List.of(1, 0)) {
      var only = new String[] {hosts.get(wanted)};
      var container = get(ask().nodes(only).relaxLocality(false).allocationRequestId(40 + wanted).build());
      say("only node " + wanted, place(container), "request", container.getAllocationRequestId());
      release(container);
    }
    for (int barred : List.of(0, 1)) {
      blacklist(List.of(hosts.get(barred)), List.of(hosts.get(1 - barred)));
      var pair = List.of(get(ask().build()), get(ask().build()));
      say("not node " + barred, place(pair.get(0)), place(pair.get(1)));
      for (var container : pair) {
        release(container);
      }
    }
    blacklist(List.of(), hosts);
  }

  static void blacklist(List<String> additions, List<String> removals) {
    manager.updateBlacklist(new ArrayList<>(additions), new ArrayList<>(removals));
  }

  static void stopAndUpdate() throws Exception {
    var container = get(ask().build());
    say("granted", size(container.getResource()), container.getPriority().getPriority() == priority);
    say("status before the start", failure(() -> status(container)));
    nodes.startContainer(container, context("sleep 600", Map.of()));
    var running = await(() -> {
      var now = status(container);
      return now.getContainerSubState() == ContainerSubState.RUNNING ? now : null;
    });
    say("started", running.getState(), running.getExitStatus(), size(running.getCapability()));

    var grown = resize(container, ContainerUpdateType.INCREASE_RESOURCE, Resource.newInstance(1024, 2));
    nodes.updateContainerResource(grown);
    await(() -> status(container).getCapability().getMemorySize() == 1024 ? true : null);
    say("on the node", size(status(container).getCapability()));
    requestUpdate(container, ContainerUpdateType.DECREASE_RESOURCE, SMALL);
    var error = allocateUntil(() -> updateErrors.isEmpty() ? null : updateErrors.remove(0));
    say("an old version", error.getReason(), error.getCurrentContainerVersion());
    resize(grown, ContainerUpdateType.DECREASE_RESOURCE, SMALL);

    nodes.stopContainer(container.getId(), container.getNodeId());
    var stopped = await(() -> {
      var now = status(container);
      return now.getState() == ContainerState.COMPLETE ? now : null;
    });
    say("stopped", stopped.getExitStatus(), end(container).getExitStatus());
  }

  static void endings(File seven) throws Exception {
    var file = LocalResource.newInstance(
        URL.fromPath(new Path(seven.toURI())), LocalResourceType.FILE, LocalResourceVisibility.APPLICATION,
        seven.length(), seven.lastModified());
    var failing = get(ask().build());
    nodes.startContainer(failing, context("exit $(( $(cat in/code) + {{MORE}} ))", Map.of("in/code", file)));
    say("exited", end(failing).getState(), end(failing).getExitStatus());

    var unused = get(ask().build());
    var real = unused.getContainerToken();
    unused.setContainerToken(Token.newInstance(real.getIdentifier().array(), real.getKind(), new byte[20], "a:1"));
    say("a forged token", failure(() -> nodes.startContainer(unused, context("true", Map.of()))));
    say("released", release(unused).getExitStatus());
  }

  static ContainerRequest.ContainerRequestBuilder ask() {
    return ContainerRequest.newBuilder().capability(SMALL).priority(Priority.newInstance(++priority));
  }

  static Container get(ContainerRequest request) throws Exception {
    manager.addContainerRequest(request);
    var container = allocateUntil(() -> granted.isEmpty() ? null : granted.remove(0));
    manager.removeContainerRequest(request);
    return container;
  }

  static void requestUpdate(Container container, ContainerUpdateType type, Resource size) {
    var request = UpdateContainerRequest.newInstance(container.getVersion(), container.getId(), type, size, null);
    manager.requestContainerUpdate(container, request);
  }

  static Container resize(Container container, ContainerUpdateType type, Resource size) throws Exception {
    requestUpdate(container, type, size);
    var update = allocateUntil(() -> updated.isEmpty() ? null : updated.remove(0));
    say("updated", update.getUpdateType(), size(update.getContainer().getResource()), update.getContainer().getVersion());
    return update.getContainer();
  }

  static ContainerStatus release(Container container) throws Exception {
    manager.releaseAssignedContainer(container.getId());
    return end(container);
  }

  static ContainerStatus end(Container container) throws Exception {
    return allocateUntil(() -> ended.get(container.getId()));
  }

  static ContainerStatus status(Container container) throws Exception {
    return nodes.getContainerStatus(container.getId(), container.getNodeId());
  }

  static ContainerLaunchContext context(String command, Map<String, LocalResource> files) {
    return ContainerLaunchContext.newInstance(
        files, Map.of("MORE", "2"), List.of(command), Map.<String, ByteBuffer>of(), null, Map.of());
  }

  static <T> T allocateUntil(Callable<T> found) throws Exception {
    return await(() -> {
      var news = manager.allocate(0.5f);
      granted.addAll(news.getAllocatedContainers());
      updated.addAll(news.getUpdatedContainers());
      updateErrors.addAll(news.getUpdateErrors());
      news.getCompletedContainersStatuses().forEach(status -> ended.putIfAbsent(status.getContainerId(), status));
      return found.call();
    });
  }

  static <T> T await(Callable<T> found) throws Exception {
    for (long giveUp = System.nanoTime() + 60_000_000_000L; System.nanoTime() < giveUp; Thread.sleep(50)) {
      T value = found.call();
      if (value != null) {
        return value;
      }
    }
    throw new AssertionError("gave up waiting");
  }

  static String failure(Callable<?> call) {
    try {
      return "no failure: " + call.call();
    } catch (Exception error) {
      return error.getClass().getSimpleName();
    }
  }

  static String place(Container container) {
    return "node " + hosts.indexOf(container.getNodeId().getHost());
  }

  static String size(Resource resource) {
    return resource.getMemorySize() + "M/" + resource.getVirtualCores();
  }

  static void say(String what, Object... seen) {
    System.out.println(what + ": " + String.join(" ", Arrays.stream(seen).map(String::valueOf).toList()));
  }
}
