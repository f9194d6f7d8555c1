import java.nio.file.*;
import org.apache.hadoop.thirdparty.protobuf.Descriptors.FileDescriptor;

/** Arguments: a folder, then Hadoop's generated classes. Writes the descriptor of each into the folder. */
final class Descriptors {
  public static void main(String[] args) throws Exception {
    for (int index = 1; index < args.length; index++) {
      var file = (FileDescriptor) Class.forName("org.apache.hadoop." + args[index]).getMethod("getDescriptor").invoke(null);
      Files.write(Path.of(args[0], args[index]), file.toProto().toByteArray());
    }
  }
}
