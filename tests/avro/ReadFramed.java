import java.io.File;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import org.apache.avro.Conversions;
import org.apache.avro.Schema;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;

/** Prints each field of a framed body. The arguments are the writer's schema, the reader's, and the body in hex. */
public class ReadFramed {
    public static void main(String[] arguments) throws Exception {
        GenericData data = new GenericData();
        data.addLogicalTypeConversion(new Conversions.DecimalConversion());
        data.addLogicalTypeConversion(new Conversions.UUIDConversion());
        data.addLogicalTypeConversion(new TimeConversions.DateConversion());
        data.addLogicalTypeConversion(new TimeConversions.TimeMicrosConversion());
        data.addLogicalTypeConversion(new TimeConversions.TimestampMicrosConversion());
        data.addLogicalTypeConversion(new TimeConversions.LocalTimestampMicrosConversion());
        Schema writer = new Schema.Parser().parse(new File(arguments[0]));
        Schema reader = new Schema.Parser().parse(new File(arguments[1]));
        byte[] body = HexFormat.of().parseHex(arguments[2]);
        BinaryDecoder decoder = DecoderFactory.get().binaryDecoder(body, 5, body.length - 5, null);
        GenericRecord row = new GenericDatumReader<GenericRecord>(writer, reader, data).read(null, decoder);
        for (Schema.Field field : reader.getFields()) {
            Object value = row.get(field.pos());
            String text = value instanceof ByteBuffer bytes ? HexFormat.of().formatHex(bytes.array()) : "" + value;
            System.out.write((field.name() + "=" + text + "\n").getBytes("UTF-8"));
        }
        System.out.println("end=" + decoder.isEnd());
    }
}
