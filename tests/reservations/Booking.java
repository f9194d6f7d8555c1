import java.util.*;
import java.util.stream.*;
import org.apache.hadoop.yarn.api.protocolrecords.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** Books, lists, updates, uses and deletes reservations. The arguments are the port, and now in milliseconds. */
final class Booking {
  static YarnClient client = YarnClient.createYarnClient();
  static long now;

  static ReservationDefinition nightly(long from, String period) {
    var stages = List.of(
        ReservationRequest.newInstance(Resource.newInstance(512, 1), 2, 2, 600_000),
        ReservationRequest.newInstance(Resource.newInstance(512, 1), 1, 1, 300_000));
    var requests = ReservationRequests.newInstance(stages, ReservationRequestInterpreter.R_ORDER_NO_GAP);
    long arrival = now + from * 1000;
    return ReservationDefinition.newInstance(arrival, arrival + 1_000_000, requests, "nightly", period, Priority.UNDEFINED);
  }

  static String submit(ReservationId id, ReservationDefinition definition) throws Exception {
    try {
      client.submitReservation(ReservationSubmissionRequest.newInstance(definition, "plan", id));
      return "accepted";
    } catch (YarnException refusal) {
      return refusal.getMessage();
    }
  }

  static List<ReservationAllocationState> list(ReservationId id, long start, long end) throws Exception {
    var request = ReservationListRequest.newInstance("plan", id.toString(), start, end, true);
    return client.listReservations(request).getReservationAllocationState();
  }

  static String bar(ResourceAllocationRequest bar) {
    return String.format("%d-%d %d vCores %d MB", (bar.getStartTime() - now) / 1000, (bar.getEndTime() - now) / 1000,
        bar.getCapability().getVirtualCores(), bar.getCapability().getMemorySize());
  }

  static ReservationId newId() throws Exception {
    return client.createReservation().getReservationId();
  }

  public static void main(String[] args) throws Exception {
    now = Long.parseLong(args[1]);
    var conf = new YarnConfiguration();
    conf.set(YarnConfiguration.RM_ADDRESS, "127.0.0.1:" + args[0]);
    client.init(conf);
    client.start();

    var id = newId();
    submit(id, nightly(3600, "86400000"));
    var state = list(id, -1, -1).get(0);
    var listed = state.getReservationDefinition();
    System.out.printf("listed %s %s %s: %s%n", listed.getReservationName(), listed.getReservationRequests().getInterpreter(),
        listed.getRecurrenceExpression(),
        state.getResourceAllocationRequests().stream().limit(2).map(Booking::bar).collect(Collectors.joining(", ")));
    System.out.println("same definition " + submit(id, nightly(3600, "86400000")));
    System.out.println("another definition refused: " + submit(id, nightly(9000, "0")).contains("another definition"));
    System.out.println("too much refused, with a window: " + submit(newId(), nightly(3600, "0")).contains("earliest window"));
    client.updateReservation(ReservationUpdateRequest.newInstance(nightly(7200, "0"), id));
    System.out.println("updated: " + (list(id, -1, -1).get(0).getResourceAllocationRequests().get(0).getStartTime() - now) / 1000);
    System.out.println("outside the interval: " + list(id, now, now + 1000).size());

    var used = newId();
    submit(used, nightly(0, "0"));
    var context = client.createApplication().getApplicationSubmissionContext();
    context.setQueue("plan");
    context.setReservationID(used);
    context.setResource(Resource.newInstance(512, 1));
    context.setAMContainerSpec(ContainerLaunchContext.newInstance(null, null, List.of("sleep 600"), null, null, null));
    var application = client.submitApplication(context);
    System.out.println("application in " + client.getApplicationReport(application).getQueue());
    client.deleteReservation(ReservationDeleteRequest.newInstance(used));
    System.out.println("after delete: " + list(used, -1, -1).size());
    System.out.println("application in " + client.getApplicationReport(application).getQueue());
    client.killApplication(application);
    client.stop();
  }
}
